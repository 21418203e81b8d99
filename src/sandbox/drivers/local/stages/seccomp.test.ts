import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { type Architecture, seccompProgram } from "./seccomp.ts";

const [ALLOW, KILL] = [0x7fff0000, 0x80000000];
const errno = (number: number) => 0x50000 + number;
const [EPERM, ENOSYS, EAFNOSUPPORT] = [errno(1), errno(38), errno(97)];

/** Runs classic BPF on a `struct seccomp_data`. */
function interpret(program: Buffer, audit: number, call: number, firstArgument = 0) {
  const data = Buffer.alloc(64);
  data.writeUInt32LE(call, 0);
  data.writeUInt32LE(audit, 4);
  data.writeUInt32LE(firstArgument, 16);
  let value = 0;
  for (let at = 0; ; at += 8) {
    const [code, operand] = [program.readUInt16LE(at), program.readUInt32LE(at + 4)];
    const jump = (taken: boolean) => 8 * program.readUInt8(at + (taken ? 2 : 3));
    if (code === 0x06) return operand;
    if (code === 0x20) value = data.readUInt32LE(operand);
    else if (code === 0x15) at += jump(value === operand);
    else if (code === 0x35) at += jump(value >= operand);
    else if (code === 0x45) at += jump((value & operand) !== 0);
    else throw new Error(`Unknown instruction ${code}`);
  }
}

// biome-ignore format: tables
const MACHINES = {
  x64: {
    audit: 0xc000003e, clone: 56, socket: 41, fchownat: 260,
    ordinary: { read: 0, write: 1, openat: 257, execve: 59, kill: 62, futex: 202, sendfile: 40, getrlimit: 97 },
    denied: { mount: 165, unshare: 272, setns: 308, ptrace: 101, vmRead: 310, vmWrite: 311, keyctl: 250, bpf: 321 },
  },
  arm64: {
    audit: 0xc00000b7, clone: 220, socket: 198, fchownat: 54,
    ordinary: { read: 63, write: 64, openat: 56, execve: 221, personality: 92, exit: 93, exitGroup: 94, nanosleep: 101 },
    denied: { mount: 40, unshare: 97, setns: 268, ptrace: 117, vmRead: 270, vmWrite: 271, keyctl: 219, bpf: 280 },
  },
};

describe.each(["x64", "arm64"] as Architecture[])("the filter for %s", (architecture) => {
  const { audit, clone, socket, fchownat, ordinary, denied } = MACHINES[architecture];
  const program = seccompProgram(architecture);
  const verdict = (call: number, argument?: number) => interpret(program, audit, call, argument);

  test.each(Object.entries(ordinary))("allows %s", (_name, call) => expect(verdict(call)).toBe(ALLOW));
  test.each(Object.entries(denied))("denies %s", (_name, call) => expect(verdict(call)).toBe(EPERM));

  test("says that clone3, io_uring and x32 do not exist", () => {
    expect([435, 425, 0x40000000 + 1].map((call) => verdict(call))).toEqual([ENOSYS, ENOSYS, ENOSYS]);
  });

  test("pretends to change owners", () => expect(verdict(fchownat)).toBe(errno(0)));

  test("allows clone unless it makes a user namespace", () => {
    const check = (flags: number) => {
      expect(verdict(clone, flags)).toBe(flags & 0x10000000 ? EPERM : ALLOW);
    };
    fc.assert(fc.property(fc.integer({ min: 0, max: 0xffffffff }), check), { seed: 1 });
  });

  test("allows only unix, internet and netlink sockets", () => {
    const families = Array.from({ length: 64 }, (_, family) => family);
    expect(families.filter((family) => verdict(socket, family) !== EAFNOSUPPORT)).toEqual([1, 2, 10, 16]);
  });

  test("kills on any call of another architecture", () => {
    const check = (call: number, other: number) => {
      expect(interpret(program, other, call)).toBe(KILL);
    };
    fc.assert(fc.property(fc.nat(500), fc.constantFrom(0x40000003, 0x40000028), check), { seed: 1 });
  });
});
