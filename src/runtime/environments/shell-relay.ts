/**
 * Runs in the sandbox, where Python can open a terminal and Node cannot. Its argument is an `OpenShell`; it reads a
 * `ShellInput` from each line, and writes output events as lines. Empty lines show that it is alive.
 */
export const SHELL_RELAY = `
import base64, fcntl, json, os, pty, select, signal, struct, sys, termios, threading, time

request = json.loads(sys.argv[1])
command = request.get("command", ["bash"])

def resize(terminal, window):
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", window["rows"], window["columns"], 0, 0))

def become_command():
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        os.write(2, f"{command[0]}: {error.strerror}\\n".encode())
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)

if "window" in request:
    child, keys = pty.fork()
    if child == 0:
        resize(0, request["window"])
        os.environ["TERM"] = request["term"]
        become_command()
    outputs = {keys: "stdout"}
else:
    (stdin, keys), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
    child = os.fork()
    if child == 0:
        os.setsid()
        for number, descriptor in enumerate((stdin, stdout, stderr)):
            os.dup2(descriptor, number)
        become_command()
    for descriptor in (stdin, stdout, stderr):
        os.close(descriptor)
    outputs = {out: "stdout", err: "stderr"}

def relay_input():
    is_open = True
    for line in sys.stdin.buffer:
        message = json.loads(line)
        data = base64.b64decode(message.get("data", ""))
        try:
            while data and is_open:
                data = data[os.write(keys, data):]
            if "window" in message:
                resize(keys, message["window"])
            if message.get("end") and "window" in request:
                os.write(keys, b"\\x04")
            elif message.get("end") and is_open:
                is_open = False
                os.close(keys)
        except OSError:
            pass

def relay_output(seconds):
    ready = select.select(list(outputs), [], [], seconds)[0]
    for descriptor in ready:
        try:
            data = os.read(descriptor, 65536)
        except OSError:
            data = b""
        if data:
            print(json.dumps({"event_type": outputs[descriptor], "data": base64.b64encode(data).decode()}), flush=True)
        else:
            del outputs[descriptor]
    return ready

threading.Thread(target=relay_input, daemon=True).start()
ended, last_sign = 0, time.monotonic()
while not ended:
    relay_output(0.1 if outputs else 0.01)
    ended, status = os.waitpid(child, os.WNOHANG)
    if time.monotonic() - last_sign > 1:
        print(flush=True)
        last_sign = time.monotonic()
# A background process may go on writing for ever.
for _ in range(256):
    if not (outputs and relay_output(0.02)):
        break
code = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
print(json.dumps({"event_type": "exit", "code": code}), flush=True)
os._exit(0)
`;
