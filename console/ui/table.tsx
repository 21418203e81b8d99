import type { ReactNode } from "react";
import type { List } from "../api/queries.ts";
import { Loaded } from "./states.tsx";

export interface Column<Item> {
  name: string;
  cell(item: Item): ReactNode;
  /** `wide` columns are left out on a narrow screen; `end` ones are set right; `actions` have no visible heading. */
  className?: "wide" | "end" | "wide end" | "actions";
}

interface TableProps<Item> {
  label: string;
  items: Item[];
  keyOf(item: Item): string | number;
  columns: Column<Item>[];
  list?: Pick<List<Item>, "hasMore" | "loadMore">;
}

export function Table<Item>({ label, items, keyOf, columns, list }: TableProps<Item>): ReactNode {
  return (
    <div className="table">
      <table aria-label={label}>
        <Headings columns={columns} />
        <tbody>
          {items.map((item) => (
            <tr key={keyOf(item)}>
              <Cells columns={columns} item={item} />
            </tr>
          ))}
        </tbody>
      </table>
      {list?.hasMore && (
        <button type="button" className="quiet more" onClick={() => list.loadMore()}>
          Show more
        </button>
      )}
    </div>
  );
}

interface ListTableProps<Item> extends Pick<TableProps<Item>, "label" | "columns"> {
  list: Omit<List<Item>, "isFetching">;
  /** These are shown in place of an empty table. */
  children: ReactNode;
}

export function ListTable<Item extends { id: string }>({ children, ...table }: ListTableProps<Item>): ReactNode {
  return (
    <Loaded query={table.list}>
      {(items) => (items.length > 0 ? <Table {...table} items={items} keyOf={({ id }) => id} /> : children)}
    </Loaded>
  );
}

export function Headings<Item>({ columns }: { columns: Column<Item>[] }): ReactNode {
  return (
    <thead>
      <tr>
        {columns.map(({ name, className }) => (
          <th key={name} scope="col" className={className}>
            {className === "actions" ? <span className="unseen">{name}</span> : name}
          </th>
        ))}
      </tr>
    </thead>
  );
}

export function Cells<Item>({ columns, item }: { columns: Column<Item>[]; item: Item }): ReactNode {
  return columns.map(({ name, cell, className }) => (
    <td key={name} className={className}>
      {cell(item)}
    </td>
  ));
}
