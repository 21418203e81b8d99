import * as savedOutput from "../../../src/guest/saved-output.ts";
import * as mcpResults from "../../../src/harness/mcp/results.ts";
import * as mcpTools from "../../../src/harness/mcp/tools.ts";
import * as mcpTransport from "../../../src/harness/mcp/transport.ts";
import * as codeExecution from "../../../src/harness/tools/code-execution.ts";
import * as editFile from "../../../src/harness/tools/edit-file.ts";
import * as search from "../../../src/harness/tools/google-search.ts";
import * as listFiles from "../../../src/harness/tools/list-files.ts";
import * as readFile from "../../../src/harness/tools/read-file.ts";
import * as urlContext from "../../../src/harness/tools/url-context.ts";
import * as useSkill from "../../../src/harness/tools/use-skill.ts";
import * as askEngine from "../../../src/harness/web/ask-engine.ts";
import * as brave from "../../../src/harness/web/brave-search.ts";
import * as gemini from "../../../src/harness/web/gemini-search.ts";
import * as htmlToMarkdown from "../../../src/harness/web/html-to-markdown.ts";
import * as readPage from "../../../src/harness/web/read-page.ts";
import * as mcpServers from "../../../src/runtime/agents/mcp-servers.ts";
import { amount, bytes, characters, type Row, size } from "./rows.ts";

export const tools: Row[] = [
  [
    "Output of a command, in each stream",
    bytes(codeExecution.MAX_OUTPUT_BYTES),
    "Its start and end are shown, and a file holds the rest",
  ],
  ["That file", size(savedOutput.MAX_FILE_BYTES), "The rest is dropped"],
  ["`timeout_seconds` of a command", codeExecution.MAX_TIMEOUT_SECONDS, "The call fails"],
  ["Text from `read_file`", bytes(readFile.MAX_TEXT_BYTES), "Cut, with the place to go on from"],
  ["An image for `read_file`", bytes(readFile.MAX_IMAGE_BYTES), "The call fails"],
  ["A side of that image", amount(readFile.MAX_IMAGE_SIDE, "pixels"), "The call fails"],
  ["A file for `edit_file`", size(editFile.MAX_FILE_BYTES), "The call fails"],
  ["Entries from `list_files`", listFiles.MAX_ENTRIES, "Cut, with a note"],
  ["Text from `list_files`", characters(listFiles.MAX_LENGTH), "Cut, with a note"],
  ["Files that `use_skill` names", useSkill.MAX_FILES, "The rest are counted"],
  ["URLs for `url_context`", urlContext.MAX_URLS, "The call fails"],
  ["One of those URLs", characters(urlContext.MAX_URL_LENGTH), "The call fails"],
  ["A page, decompressed", amount(readPage.MAX_MEBIBYTES, "MiB"), "Its start is used, with a note"],
  ["Heap for converting a page", amount(htmlToMarkdown.LIMITS.heapMegabytes, "MB"), "An error for that URL"],
  ["Text from `url_context`", characters(urlContext.MAX_CHARACTERS), "Cut, with the place to go on from"],
  ["Queries for `google_search`", search.MAX_QUERIES, "The call fails"],
  ["One of those queries", characters(search.MAX_QUERY_LENGTH), "The call fails"],
  ["Words in a query for Brave", brave.MAX_WORDS, "An error for that query"],
  ["Results of a query", search.MAX_HITS, "The rest are dropped"],
  ["Sources of an answer from Gemini's search", search.MAX_SOURCES, "The rest are dropped"],
  ["Output of one search on Gemini", amount(gemini.MAX_OUTPUT_TOKENS, "tokens"), "Cut"],
  ["A search engine's answer", size(askEngine.MAX_REPLY_BYTES), "An error for that query"],
];

export const mcp: Row[] = [
  ["MCP servers", mcpServers.MAX_SERVERS, 400],
  ["Tools from all servers", mcpTools.MAX_TOOLS, "The run fails"],
  // This is the default of the MCP client's `listMaxPages`, which the library does not export.
  ["Pages of a server's list of tools", 64, "The run fails"],
  ["A tool's description", characters(mcpTools.MAX_DESCRIPTION_LENGTH), "Cut"],
  ["A tool's schema", characters(mcpTools.MAX_SCHEMA_LENGTH), "The tool is left out, with a notice"],
  ["A server's answer", bytes(mcpTransport.MAX_ANSWER_BYTES), "The call fails"],
  ["Text of a result, for the model", bytes(mcpResults.MAX_TEXT_BYTES), "Cut, with a note"],
  ["Images of a result, for the model", mcpResults.MAX_IMAGES, "The rest are counted"],
  ["A result in its step, as JSON", bytes(mcpResults.MAX_STEP_JSON_BYTES), "The step holds only the text"],
];
