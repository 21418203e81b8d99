import { constants } from "node:os";

export type Architecture = "x64" | "arm64";
/** A call's number on x64, and on arm64 if it exists there. */
type Numbers = [x64: number, arm64?: number];
type Instruction = [code: number, skipIfTrue: number, skipIfFalse: number, operand: number];

const DENIED: Record<string, Numbers> = {
  mount: [165, 40],
  umount2: [166, 39],
  pivot_root: [155, 41],
  open_tree: [428, 428],
  move_mount: [429, 429],
  fsopen: [430, 430],
  fsconfig: [431, 431],
  fsmount: [432, 432],
  fspick: [433, 433],
  mount_setattr: [442, 442],
  open_tree_attr: [467, 467],
  open_by_handle_at: [304, 265],
  unshare: [272, 97],
  setns: [308, 268],
  ptrace: [101, 117],
  process_vm_readv: [310, 270],
  process_vm_writev: [311, 271],
  pidfd_getfd: [438, 438],
  add_key: [248, 217],
  request_key: [249, 218],
  keyctl: [250, 219],
  bpf: [321, 280],
  perf_event_open: [298, 241],
  userfaultfd: [323, 282],
  syslog: [103, 116],
  init_module: [175, 105],
  finit_module: [313, 273],
  delete_module: [176, 106],
  kexec_load: [246, 104],
  kexec_file_load: [320, 294],
};

/** Their arguments are beyond a filter's sight. Told that they do not exist, programs use the older calls. */
const ABSENT: Record<string, Numbers> = {
  clone3: [435, 435],
  io_uring_setup: [425, 425],
  io_uring_enter: [426, 426],
  io_uring_register: [427, 427],
};

/** The sandbox has one user. `tar x` and installers expect root to be able to give files away. */
const PRETENDED: Record<string, Numbers> = { chown: [92], fchown: [93, 55], lchown: [94], fchownat: [260, 54] };

const ARCHITECTURES = {
  x64: { column: 0, audit: 0xc000003e, clone: 56, socket: 41, socketpair: 53 },
  arm64: { column: 1, audit: 0xc00000b7, clone: 220, socket: 198, socketpair: 199 },
} as const;

const SOCKET_FAMILIES = { unix: 1, inet: 2, inet6: 10, netlink: 16 };
const CLONE_NEWUSER = 0x10000000;
const FIRST_X32_CALL = 0x40000000;
const OFFSET = { call: 0, architecture: 4, firstArgument: 16 };
const [LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN] = [0x20, 0x15, 0x35, 0x45, 0x06];
const { EPERM, ENOSYS, EAFNOSUPPORT } = constants.errno;

const ALLOW: Instruction = [RETURN, 0, 0, 0x7fff0000];
const KILL: Instruction = [RETURN, 0, 0, 0x80000000];
const answer = (errno: number): Instruction => [RETURN, 0, 0, 0x00050000 + errno];
const load = (offset: number): Instruction => [LOAD, 0, 0, offset];

function when(test: number, operand: number, ...then: Instruction[]): Instruction[] {
  return [[test, 0, then.length, operand], ...then];
}

/** The filter as classic BPF, as bubblewrap reads it. */
export function seccompProgram(architecture: Architecture): Buffer {
  const { column, audit, clone, socket, socketpair } = ARCHITECTURES[architecture];
  const answerAll = (calls: Record<string, Numbers>, errno: number): Instruction[] =>
    Object.values(calls).flatMap(({ [column]: call }) =>
      call === undefined ? [] : when(IF_EQUAL, call, answer(errno)),
    );
  const families = Object.values(SOCKET_FAMILIES).flatMap((family) => when(IF_EQUAL, family, ALLOW));
  const checkFamily = [load(OFFSET.firstArgument), ...families, answer(EAFNOSUPPORT)];
  return encode([
    load(OFFSET.architecture),
    [IF_EQUAL, 1, 0, audit],
    KILL,
    load(OFFSET.call),
    ...when(IF_AT_LEAST, FIRST_X32_CALL, answer(ENOSYS)),
    ...answerAll(DENIED, EPERM),
    ...answerAll(ABSENT, ENOSYS),
    ...answerAll(PRETENDED, 0),
    ...when(IF_EQUAL, clone, load(OFFSET.firstArgument), ...when(IF_ANY_BIT, CLONE_NEWUSER, answer(EPERM)), ALLOW),
    ...when(IF_EQUAL, socket, ...checkFamily),
    ...when(IF_EQUAL, socketpair, ...checkFamily),
    ALLOW,
  ]);
}

function encode(instructions: Instruction[]): Buffer {
  const program = Buffer.alloc(instructions.length * 8);
  for (const [index, [code, skipIfTrue, skipIfFalse, operand]] of instructions.entries()) {
    program.writeUInt16LE(code, index * 8);
    program.writeUInt8(skipIfTrue, index * 8 + 2);
    program.writeUInt8(skipIfFalse, index * 8 + 3);
    program.writeUInt32LE(operand, index * 8 + 4);
  }
  return program;
}
