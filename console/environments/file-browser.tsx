import { Download, File, Folder, FolderOpen } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { downloadUrl, fileUrl } from "../api/files.ts";
import { hasStatus, path, withQuery } from "../api/http.ts";
import { useList } from "../api/queries.ts";
import type { EnvironmentFile } from "../api/types.ts";
import { bytes, revealed } from "../ui/format.ts";
import { useParam } from "../ui/hooks.ts";
import { Empty, Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Time } from "../ui/time.tsx";
import { FilePreview } from "./file-preview.tsx";

const viewOf = (environment: string, file: string): string =>
  withQuery(path`/environments/${environment}`, { path: `/${file}` });

export function FileBrowser({ environment }: { environment: string }): ReactNode {
  // With dots, a link could make the browser ask for another route.
  const segments = (useParam("path")[0] || "/workspace").split("/").filter((name) => !/^\.{0,2}$/.test(name));
  const here = segments.join("/");
  const list = useList<EnvironmentFile>(fileUrl(environment, here), "files", { size: 500 });
  // The listing of a file is the file itself.
  const file = list.data?.find((entry) => entry.path === here && entry.type === "FILE");

  return (
    <div className="stack">
      <div className="row path-bar">
        <nav className="crumbs grow" aria-label="Path">
          {["Sandbox", ...segments].map((name, depth) => {
            const target = segments.slice(0, depth).join("/");
            return (
              <Link
                key={target}
                href={viewOf(environment, target)}
                aria-current={target === here ? "location" : undefined}
              >
                {revealed(name)}
              </Link>
            );
          })}
        </nav>
        {here && Boolean(list.data?.length) && (
          <a className="button" href={downloadUrl(environment, here)} download>
            <Download /> {file ? "Download" : "Download folder"}
          </a>
        )}
      </div>
      {hasStatus(list.error, 404) || list.data?.length === 0 ? (
        <Empty icon={FolderOpen} title={list.error ? "There is no such file or folder" : "This folder is empty"}>
          <p>The agent may have put its files elsewhere.</p>
          <Link className="button" href={viewOf(environment, "")}>
            Browse the whole sandbox
          </Link>
        </Empty>
      ) : (
        <Loaded query={list}>
          {(entries) =>
            file ? (
              <FilePreview key={here} environment={environment} file={file} />
            ) : (
              <Table
                label="Files"
                items={entries.toSorted((a, b) => a.type.localeCompare(b.type))}
                keyOf={(entry) => entry.path}
                columns={columnsOf(environment)}
                list={list}
              />
            )
          }
        </Loaded>
      )}
    </div>
  );
}

function columnsOf(environment: string): Column<EnvironmentFile>[] {
  return [
    {
      name: "Name",
      cell: (entry) => (
        <Link className="row-link entry" href={viewOf(environment, entry.path)}>
          {entry.type === "FILE" ? <File /> : <Folder className="folder" />} {revealed(entry.name)}
        </Link>
      ),
    },
    { name: "Size", className: "end", cell: ({ size_bytes }) => (size_bytes ? bytes(size_bytes) : "Folder") },
    { name: "Changed", className: "wide end", cell: ({ modified }) => <Time at={modified} /> },
  ];
}
