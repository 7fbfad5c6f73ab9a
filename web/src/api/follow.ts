import { useQuery } from "@tanstack/react-query";
import { live } from "./client";

/** Polls something that only grows, such as a log: `extend` gets all that is known so far, and adds what is new. */
export function useFollow<Known>(
  queryKey: unknown[],
  extend: (known: Known | undefined) => Promise<Known>,
  ended: (known: Known) => boolean = () => false,
) {
  return useQuery({
    queryKey,
    queryFn: async ({ client }) => {
      const known = client.getQueryData<Known>(queryKey);
      return known && ended(known) ? known : extend(known);
    },
    gcTime: 0,
    structuralSharing: false,
    refetchInterval: ({ state }) => {
      const usual = !(state.data && ended(state.data)) && live.refetchInterval({ state });
      // What has just begun has its first news sooner than that.
      return usual && Math.min(usual, 25 * 2 ** state.dataUpdateCount);
    },
    // A preview that nobody asks about ends.
    refetchIntervalInBackground: true,
  });
}
