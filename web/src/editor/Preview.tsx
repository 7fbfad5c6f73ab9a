import { Badge, Button, Group, NativeSelect, Pagination, Table, Text } from "@mantine/core";
import { useEffect, useState } from "react";
import { at, bodyOf, http, type Schema } from "../api/client";
import { useFollow } from "../api/follow";
import { states } from "../jobs/job";
import { useApplication } from "../shell/session";
import { t } from "../text/text";
import { Failure } from "../ui/states";
import { ProblemAlert } from "./CheckReport";

type Answer = Schema<"Preview">;

const route = "/api/v1/applications/{application}/previews/{preview}";
const keptRows = 200;
// A browser needs seconds to lay out a table with hundreds of columns.
const pageColumns = 30;
const nullText = "NULL";

function Rows({ columns, rows, page }: { columns: Schema<"Column">[]; rows: Answer["rows"]; page: number }) {
  const onPage = <Item,>(items: Item[]) => items.slice((page - 1) * pageColumns, page * pageColumns);
  return (
    <Table stickyHeader horizontalSpacing="md" verticalSpacing={3} borderColor="var(--line)" className="preview">
      <Table.Thead>
        <Table.Tr>
          <Table.Th w={1}>{t("Change")}</Table.Th>
          {onPage(columns).map(({ name, type }, index) => (
            <Table.Th key={index}>
              <Text span inherit fw={600} c="var(--mantine-color-text)">
                {name}
              </Text>
              {` ${type}`}
            </Table.Th>
          ))}
        </Table.Tr>
      </Table.Thead>
      <Table.Tbody>
        {rows.map(({ op, values }, index) => (
          <Table.Tr key={index}>
            <Table.Td c={op.startsWith("+") ? "var(--sql-string)" : "var(--sql-number)"}>{op}</Table.Td>
            {onPage(values).map((value, column) => (
              <td key={column} className={value === null ? "null" : undefined}>
                {value ?? nullText}
              </td>
            ))}
          </Table.Tr>
        ))}
      </Table.Tbody>
    </Table>
  );
}

/** Follows a preview that has begun, and ends it on leaving. */
export function Preview({ first, reveal }: { first: Answer; reveal: (problem: Schema<"Problem">) => void }) {
  const application = useApplication();
  const [stopped, setStopped] = useState(false);
  const [{ output, page }, show] = useState({ output: "0", page: 1 });
  const { data = first, error } = useFollow<Answer & { drained?: boolean }>(
    ["preview", first.id],
    async (known = first) => {
      const params = { path: { application, preview: first.id }, query: { after: known.next } };
      const more = await bodyOf(http.GET(route, { params }));
      const all = [...known.rows, ...more.rows];
      const rows = more.outputs.flatMap((_, index) => all.filter((row) => row.output === index).slice(-keptRows));
      return { ...more, rows, drained: more.state !== "running" && more.rows.length === 0 };
    },
    (known) => stopped || known.drained === true,
  );
  useEffect(() => {
    // If this fails, the server ends the preview once nobody asks about it.
    const end = () => void http.DELETE(route, at({ application, preview: first.id })).catch(() => {});
    return stopped ? undefined : end;
  }, [application, first.id, stopped]);
  const state = stopped ? "stopped" : data.state;
  const rows = data.rows.filter((row) => row.output === Number(output));
  const columns = data.outputs[Number(output)]?.columns;
  return (
    <>
      <Group gap="sm" px="md" pb={6}>
        <Badge color={states[state].color}>{states[state].name}</Badge>
        {data.outputs.length > 1 && (
          <NativeSelect
            aria-label={t("Sink")}
            size="xs"
            data={data.outputs.map(({ name }, index) => ({ value: String(index), label: name }))}
            value={output}
            onChange={({ target }) => show({ output: target.value, page: 1 })}
          />
        )}
        <Text size="xs" c="dimmed" flex={1}>
          {t("The newest {count} rows, newest first. Nothing is written to the sinks.", { count: rows.length })}
        </Text>
        {columns && columns.length > pageColumns && (
          <>
            <Text size="xs" c="dimmed">
              {t("Columns {first} to {last} of {count}", {
                first: (page - 1) * pageColumns + 1,
                last: Math.min(page * pageColumns, columns.length),
                count: columns.length,
              })}
            </Text>
            <Pagination
              size="xs"
              withControls={false}
              total={Math.ceil(columns.length / pageColumns)}
              value={page}
              onChange={(chosen) => show({ output, page: chosen })}
            />
          </>
        )}
        {state === "running" && (
          <Button size="compact-xs" variant="default" onClick={() => setStopped(true)}>
            {t("Stop the preview")}
          </Button>
        )}
      </Group>
      <div className="scrolls" tabIndex={0}>
        {!stopped && <Failure error={error} />}
        {data.problem && <ProblemAlert problem={data.problem} reveal={reveal} />}
        {columns && <Rows columns={columns} rows={rows.toReversed()} page={page} />}
        {state === "running" && rows.length === 0 && (
          <Text c="dimmed" ta="center" p="md">
            {t("Waiting for rows")}
          </Text>
        )}
      </div>
    </>
  );
}
