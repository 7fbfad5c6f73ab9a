import { Badge, Button } from "@mantine/core";
import { useInfiniteQuery } from "@tanstack/react-query";
import { bodyOf, http, type Schema } from "../api/client";
import { absent, time } from "../text/format";
import { t } from "../text/text";
import { List, type Column } from "../ui/List";
import { Card, Page } from "../ui/Page";

const limit = 100;

const columns: Column<Schema<"AuditEntry">>[] = [
  { title: t("Time"), cell: (entry) => <span className="number">{time(entry.time)}</span> },
  { title: t("User"), cell: ({ user }) => <span className="prose">{user}</span> },
  { title: t("Action"), cell: ({ action }) => <span className="code">{action}</span> },
  { title: t("Application"), cell: ({ application }) => application ?? absent },
  { title: t("Target"), cell: ({ target }) => <span className="prose">{target}</span> },
  { title: t("Address"), cell: ({ address }) => address },
  {
    title: t("Result"),
    cell: ({ status }) => (
      <Badge color={status < 400 ? "teal" : "red"} w="max-content">
        {status < 400 ? t("Succeeded") : t("Refused ({status})", { status })}
      </Badge>
    ),
  },
];

export function AuditPage() {
  const query = useInfiniteQuery({
    queryKey: ["audit"],
    queryFn: ({ pageParam }) => bodyOf(http.GET("/api/v1/audit", { params: { query: { before: pageParam, limit } } })),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: (page) => page[limit - 1]?.id,
  });
  return (
    <Page title={t("Audit log")} about={t("Who did what, newest first.")}>
      <Card>
        <List
          query={{ data: query.data?.pages.flat(), error: query.error }}
          columns={columns}
          rowKey={({ id }) => id}
          empty={t("None")}
          pageRows={Number.MAX_SAFE_INTEGER}
        />
      </Card>
      {query.hasNextPage && (
        <Button variant="default" mx="auto" loading={query.isFetchingNextPage} onClick={() => query.fetchNextPage()}>
          {t("Show older entries")}
        </Button>
      )}
    </Page>
  );
}
