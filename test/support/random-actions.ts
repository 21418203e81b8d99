import fc from "fast-check";

const NAMES = ["a", "b", "a.b", "d", "d/a", "d/d", "d/d/a", "sp ace", "new\\nline", "caf\\xe9", "é", "-x"];
/** Of the base image: two files, a folder, a program, and a place for a new one. */
const IN_BASE = ["/etc/group", "/etc/passwd", "/etc/ld.so.conf.d", "/usr/bin/yes", "/usr/local/bin/tool"];

const own = fc.constantFrom(...NAMES).map((name) => `$'/w/${name}'`);
const path = fc.oneof({ arbitrary: own, weight: 3 }, fc.constantFrom(...IN_BASE));
const word = fc.stringMatching(/^[a-z]{1,8}$/);
const toolPath = fc.constantFrom("/w/a", "/w/d/a", "/w/sp ace", "/w/é", "/etc/group");
const shell = (template, ...parts) =>
  fc.tuple(...parts).map((values) => `$ (${template(...values)}) 2>/dev/null; true`);
const tool = (name, args) => fc.record(args).map((values) => `! ${name} ${JSON.stringify(values)}`);

/** One line of a task for the obedient model, which is one step. Many fail, as an agent's do. */
export const action = fc.oneof(
  { weight: 3, arbitrary: shell((to, text) => `mkdir -p "$(dirname ${to})"; echo ${text} >>${to}`, path, word) },
  shell((to, size) => `head -c ${size} /dev/urandom >${to}`, own, fc.constantFrom(0, 40_000, 200_000, 2_500_000)),
  shell((to) => `truncate -s 5M ${to}; echo end >>${to}`, own),
  shell(
    (to) =>
      `touch -r ${to} /run/lock/t; tr a-y b-z <${to} >/run/lock/c; cat /run/lock/c 1<>${to}; touch -r /run/lock/t ${to}; rm /run/lock/?`,
    path,
  ),
  shell((to) => `rm -rf ${to}`, path),
  shell((to) => `rm -rf ${to}; mkdir -p ${to}`, path),
  shell((from, to) => `mv -T ${from} ${to}`, path, own),
  shell(
    (one, other) => `rm -rf ${one} ${other}; mkdir -p {${one},${other}}/d; touch ${one}/d/a ${other}/d/b`,
    own,
    own,
  ),
  shell((from, to) => `rm -rf ${to}; mv -T ${from} ${to}`, own, own),
  shell((from, to) => `cp -aT ${from} ${to}`, own, path),
  shell((mode, to) => `[ -L ${to} ] || chmod ${mode} ${to}`, fc.constantFrom("0", "600", "755", "4755", "1777"), path),
  shell((target, to) => `ln -sfT ${target} ${to}`, fc.constantFrom("a", "d", "/w/d", "/nowhere", "$'\\xff'"), own),
  shell((from, to) => `ln -fT ${from} ${to}`, own, own),
  shell((to) => `touch -h -d 2001-02-03 ${to}`, path),
  fc.constant("$ rm /w/pipe 2>/dev/null || mkfifo /w/pipe"),
  tool("write_file", { path: toolPath, content: word }),
  tool("delete_file", { path: toolPath }),
);

const SURVEY = `import hashlib, json, os, stat
seen, names = {}, {}
def look(path):
  try: s = os.lstat(path)
  except OSError: return
  name, kind = ascii(path)[2:-1], stat.filemode(s.st_mode)
  seen[name] = [kind, s.st_mtime_ns // 1000]
  if kind[0] == 'l': seen[name] += [ascii(os.readlink(path))]
  if kind[0] == '-':
    digest = hashlib.md5(open(path, 'rb').read()).hexdigest()
    # Overlayfs can show two names of one file with different inode numbers.
    first_name = names.setdefault((s.st_ctime_ns, s.st_mtime_ns, s.st_mode, digest), name) if s.st_nlink > 1 else name
    seen[name] += [digest, first_name, s.st_size - s.st_blocks * 512 > 2**20]
  if kind[0] == 'd': [look(path + b'/' + child) for child in sorted(os.listdir(path))]
for root in ${JSON.stringify(["/w", ...IN_BASE])}: look(root.encode())
print(json.dumps(seen, sort_keys=True))`;

/** A step that changes nothing, and prints all that the actions can reach: kinds, modes, times, contents and links. */
export const LOOK = `! code_execution ${JSON.stringify({ language: "python", code: SURVEY })}`;

/** Times come back to within a microsecond or two, which is all that Node can set. */
export function differences(seen, expected) {
  const isSame = ([kind, time, ...rest] = [], [otherKind, otherTime, ...others] = []) =>
    kind === otherKind && Math.abs(time - otherTime) <= 2 && JSON.stringify(rest) === JSON.stringify(others);
  const paths = [...new Set([...Object.keys(seen), ...Object.keys(expected)])];
  return paths
    .filter((path) => !isSame(seen[path], expected[path]))
    .map((path) => ({ path, seen: seen[path], expected: expected[path] }));
}
