import { Badge, Checkbox, Group } from "@mantine/core";
import { LockKeyhole } from "lucide-react";
import { api, at, bodyOf, http, type Schema } from "../api/client";
import { roleNames, useSession } from "../shell/session";
import { absent, time } from "../text/format";
import { t } from "../text/text";
import { AddButton, DeleteButton, EditButton, IconButton } from "../ui/buttons";
import { confirm, FormDialog } from "../ui/dialogs";
import { Choice, NameInput, useFields } from "../ui/fields";
import type { Column } from "../ui/List";
import { ListPage } from "../ui/ListPage";
import { SecretNotice } from "./SecretNotice";

type User = Schema<"User">;

const route = "/api/v1/users/{user}";

const rights: Record<Schema<"Role">, string> = {
  viewer: t("Sees the jobs of their applications."),
  editor: t("Writes and runs the jobs of their applications."),
  administrator: t("Does everything, in all applications."),
};

const columns: Column<User>[] = [
  {
    title: t("Name"),
    cell: (user) => (
      <Group gap="xs">
        <b>{user.name}</b>
        {user.must_change_password && <Badge color="orange">{t("One-time password")}</Badge>}
      </Group>
    ),
  },
  { title: t("Role"), cell: ({ role }) => roleNames[role] },
  {
    title: t("Member of"),
    cell: ({ role, applications }) => (role === "administrator" ? t("All") : applications.join(", ") || absent),
  },
  { title: t("Last login"), cell: (user) => time(user.last_login_at) },
];

function passwordNotice({ user, one_time_password }: Schema<"SavedUser">) {
  const title = t("One-time password of {name}", { name: user.name });
  return one_time_password && <SecretNotice title={title} secret={one_time_password} />;
}

function UserDialog({ saved }: { saved?: User }) {
  const session = useSession();
  const { values, set, bind } = useFields({
    name: saved?.name ?? "",
    role: saved?.role ?? "editor",
    applications: saved?.applications ?? [],
  });
  const { name, ...body } = values;
  async function save() {
    const answer = saved
      ? http.PATCH(route, { ...at({ user: name }), body })
      : http.POST("/api/v1/users", { body: values });
    return passwordNotice(await bodyOf<Schema<"SavedUser">>(answer));
  }
  return (
    <FormDialog title={saved?.name ?? t("New user")} submit={t("Save")} action={save}>
      {!saved && <NameInput {...bind("name")} />}
      <Choice
        label={t("Role")}
        description={rights[values.role]}
        choices={roleNames}
        value={values.role}
        onChange={(role) => set({ role })}
      />
      {values.role !== "administrator" && (
        <Checkbox.Group
          label={t("Member of")}
          value={values.applications}
          onChange={(applications) => set({ applications })}
        >
          <Group mt={4}>
            {session.applications.map((application) => (
              <Checkbox key={application} value={application} label={application} />
            ))}
          </Group>
        </Checkbox.Group>
      )}
    </FormDialog>
  );
}

function confirmReset(name: string) {
  confirm({
    title: t("Reset the password of {name}?", { name }),
    text: t("Their sessions and API tokens end."),
    submit: t("Reset password"),
    action: async () =>
      passwordNotice(await bodyOf(http.PATCH(route, { ...at({ user: name }), body: { reset_password: true } }))),
  });
}

export function UsersPage() {
  const self = useSession().user;
  const actions = (user: User) => (
    <>
      <EditButton dialog={<UserDialog saved={user} />} />
      {user.name !== self && (
        <>
          <IconButton label={t("Reset password")} icon={LockKeyhole} onClick={() => confirmReset(user.name)} />
          <DeleteButton
            name={user.name}
            text={t("Their sessions and API tokens end.")}
            action={() => http.DELETE(route, at({ user: user.name }))}
          />
        </>
      )}
    </>
  );
  return (
    <ListPage
      title={t("Users")}
      about={t("Who may log in, with which role, to which applications.")}
      add={<AddButton label={t("New user")} dialog={<UserDialog />} />}
      query={api.useQuery("get", "/api/v1/users")}
      columns={columns}
      rowKey={({ name }) => name}
      empty={t("None")}
      actions={actions}
    />
  );
}
