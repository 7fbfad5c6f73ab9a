import { Checkbox, NativeSelect } from "@mantine/core";
import { api, at, type Schema } from "../api/client";
import { t } from "../text/text";
import { FormDialog } from "../ui/dialogs";
import { useFields } from "../ui/fields";
import { isActive, versionName, type Job } from "./job";

export function StartDialog({ job, start }: { job: Job; start: (options: Schema<"Start">) => Promise<void> }) {
  const versions = api.useQuery("get", "/api/v1/jobs/{job}/versions", at({ job: job.id })).data ?? [];
  const { values, set, bind } = useFields({ version: "0", drop_state: false, fresh: false, take_over: false });
  const numbers = [0, ...versions.map(({ number }) => number)];
  return (
    <FormDialog
      title={t("Start with options")}
      submit={isActive(job) ? t("Restart") : t("Start")}
      danger={values.drop_state || values.fresh}
      action={() => start({ ...values, version: Number(values.version) || undefined })}
    >
      <NativeSelect
        label={t("Version")}
        data={numbers.map((number) => ({ value: String(number), label: versionName(number) }))}
        {...bind("version")}
      />
      <Checkbox
        label={t("Drop the state of edited steps")}
        description={t(
          "As with --drop-state: changed steps start empty, while positions and all other state are kept.",
        )}
        checked={values.drop_state}
        onChange={(event) => set({ drop_state: event.target.checked })}
      />
      <Checkbox
        label={t("Discard the state")}
        description={t("Positions and undelivered rows are lost, so the target may miss rows or get them twice.")}
        checked={values.fresh}
        onChange={(event) => set({ fresh: event.target.checked })}
      />
      <Checkbox
        label={t("Take over from Flink")}
        description={t("Without state, begin at the offsets that the Kafka group has committed.")}
        checked={values.take_over}
        onChange={(event) => set({ take_over: event.target.checked })}
      />
    </FormDialog>
  );
}
