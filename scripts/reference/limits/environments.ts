import * as diskGuard from "../../../src/durability/disk-guard.ts";
import * as checkRules from "../../../src/egress/check-rules.ts";
import * as guardedFetch from "../../../src/egress/guarded-fetch.ts";
import * as proxyServer from "../../../src/egress/proxy-server.ts";
import * as upstream from "../../../src/egress/upstream.ts";
import * as shell from "../../../src/protocol/environment-shell.ts";
import * as fileState from "../../../src/protocol/file-state.ts";
import * as writeTar from "../../../src/protocol/write-tar.ts";
import * as oauth from "../../../src/runtime/access/oauth-refresh.ts";
import * as agentFiles from "../../../src/runtime/agents/sandbox-agent-files.ts";
import * as checkpointPages from "../../../src/runtime/checkpoints/checkpoints.ts";
import * as gitDiff from "../../../src/runtime/checkpoints/git-diff.ts";
import * as outsideRequests from "../../../src/runtime/checkpoints/outside-requests.ts";
import * as fileEntries from "../../../src/runtime/environments/files/file-entries.ts";
import * as upload from "../../../src/runtime/environments/uploads/stage-archive.ts";
import * as egressEvents from "../../../src/runtime/runs/egress-events.ts";
import * as bucket from "../../../src/runtime/sources/bucket.ts";
import * as bucketApi from "../../../src/runtime/sources/bucket-api.ts";
import * as bucketCopy from "../../../src/runtime/sources/bucket-copy.ts";
import * as sourceCheck from "../../../src/runtime/sources/check.ts";
import * as git from "../../../src/runtime/sources/git.ts";
import * as lfs from "../../../src/runtime/sources/git-lfs.ts";
import * as submodules from "../../../src/runtime/sources/git-submodules.ts";
import * as inline from "../../../src/runtime/sources/inline.ts";
import * as layerCache from "../../../src/runtime/sources/layer-cache.ts";
import * as target from "../../../src/runtime/sources/target.ts";
import * as guestNetwork from "../../../src/sandbox/client/guest-network.ts";
import * as imageTree from "../../../src/sandbox/drivers/local/base/image-tree.ts";
import { amount, bytes, characters, type Row, setting, size } from "./rows.ts";

export const sources: Row[] = [
  ["Sources", sourceCheck.MAX_SOURCES, 400],
  ["Sources that are not inline", sourceCheck.MAX_REMOTE_SOURCES, 400],
  ["One inline source", size(inline.MAX_FILE_BYTES), 400],
  ["All inline sources", size(sourceCheck.MAX_INLINE_BYTES), 400],
  ["A source's `target`", bytes(target.MAX_PATH_BYTES), 400],
  ["One name in a `target`", bytes(target.MAX_NAME_BYTES), 400],
  [`Files of a repository, with ${bytes(git.BYTES_PER_ENTRY)} for each`, amount(git.MAX_MB, "MiB"), 400],
  ["History of a repository", amount(git.MAX_MB, "MiB"), 400],
  ["Submodules of a repository, at any depth, each with those two limits", submodules.MAX_SUBMODULES, 400],
  ["Git LFS files of a repository and its submodules", lfs.MAX_LFS_FILES, 400],
  ["Size of those files", size(lfs.MAX_LFS_BYTES), 400],
  ["A bucket source", size(bucketCopy.MAX_BUCKET_BYTES), 400],
  ["Objects of that source", bucket.MAX_OBJECTS, 400],
  ["Pages of its listing", bucketApi.MAX_PAGES, 400],
  ["Cached sources", layerCache.LIMITS.layers, "The least recently used is dropped"],
  ["Size of those sources", size(layerCache.LIMITS.bytes), "The same"],
];

export const environments: Row[] = [
  ["Memory", setting("sandboxMemoryMb", "MiB"), "A command is [killed](sandbox.md), and the model is told"],
  [
    "Processes and threads",
    setting("sandboxProcesses"),
    "No more can start, and background ones that leave no room for a command are killed",
  ],
  ["CPU cores", setting("sandboxCpus"), "Commands are slowed, where a cgroup can be made"],
  [
    "Disk",
    setting("sandboxDiskMb", "MiB"),
    `The model is told, and writers are killed ${size(diskGuard.SLACK_BYTES)} later`,
  ],
  ["Sandboxes alive", setting("maxSandboxes"), "The longest idle one stops, or the run waits"],
  [
    "An environment's checkpoints",
    "`BERTH_CHECKPOINT_MB`, or else the disk limit",
    "The [oldest go](checkpoints.md#space)",
  ],
  ["Changes in a page of checkpoints", checkpointPages.MAX_PAGE_CHANGES, "The step goes on in the next page"],
  ["A file in a diff", size(gitDiff.MAX_DIFFED_BYTES), "It is only said to differ"],
  ["Requests that an undo lists", outsideRequests.MAX_LISTED_REQUESTS, "It says that there were more"],
  ["Holes of sparse files in one download", size(writeTar.MAX_HOLE_BYTES), "The file is left out, and named"],
  ["One upload", setting("sandboxDiskMb", "MiB"), 413],
  ["Members of an uploaded archive", upload.MAX_MEMBERS, 413],
  ["Paths of an uploaded archive, in all", size(upload.MAX_NAMES_BYTES), 413],
  [
    "Expansion of an uploaded archive",
    `${size(upload.EXPANSION.bytes)}, or ${amount(upload.EXPANSION.times)} times its size if that is more`,
    413,
  ],
  ["A path in the files API", bytes(fileEntries.MAX_PATH_BYTES), 400],
  [
    "A path in a snapshot",
    bytes(fileState.MAX_PATH_BYTES),
    "It is not kept. The model is told, and a download names it",
  ],
  ["A shell's command", characters(shell.MAX_COMMAND_LENGTH), 400],
  ["A shell's rows or columns", shell.MAX_WINDOW_SIDE, 400],
  ["Entries in `/.agents` when an environment is saved as an agent", agentFiles.MAX_ENTRIES, 400],
  ["An image for the local driver", amount(imageTree.LIMIT.gigabytes, "GiB"), "It is refused"],
  ["Files in that image", imageTree.LIMIT.members, "It is refused"],
];

export const network: Row[] = [
  ["Rules in an allowlist", checkRules.MAX_RULES, 400],
  ["Open connections from a sandbox", guestNetwork.MAX_CONNECTIONS, "More wait their turn"],
  ["Requests that the proxy holds for a sandbox", proxyServer.MAX_CONNECTIONS, "The connection is closed"],
  ["Connections that the proxy holds for a sandbox", proxyServer.MAX_CONNECTIONS, "More are refused"],
  ["Connections from the proxy to other hosts, for a sandbox", upstream.MAX_CONNECTIONS, "The request fails"],
  ["Headers through the proxy", size(upstream.MAX_HEADER_BYTES), "The request fails"],
  ["Redirects of Berth's own requests", guardedFetch.MAX_REDIRECTS, "The request fails"],
  ["An OAuth token endpoint's answer", size(oauth.MAX_ANSWER_BYTES), "The refresh fails"],
  [
    "Network decisions in a run's log",
    egressEvents.MAX_IN_FULL,
    `Each of up to ${amount(egressEvents.MAX_FIRSTS)} hosts and methods is logged once more`,
  ],
];
