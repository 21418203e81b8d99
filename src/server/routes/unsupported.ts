import { BerthError } from "../../protocol/errors.ts";
import { type Route, route } from "../route.ts";

const LIVE = "live sessions. Stream an interaction instead";

/** These routes of Google's are left out on purpose. They return 400, because the SDKs would retry a 501. */
const UNSUPPORTED: [Route["method"], string, string][] = [
  ["GET", "/{v}/voices/{rest*}", "voices"],
  ["POST", "/{v}/voices/{rest*}", "voices"],
  ["DELETE", "/{v}/voices/{rest*}", "voices"],
  ["POST", "/{v}/decisions", "decisions. Run an agent instead"],
  ["POST", "/{v}/models/{rest*}", "plain model calls. Call the provider, or run an agent"],
  ["GET", "/{v}/interactions/live", LIVE],
  ["POST", "/{v}/interactions/{id}:webrtc", LIVE],
  ["POST", "/{v}/interactions/{id}/auth_tokens", LIVE],
  ["DELETE", "/{v}/interactions/{id}/auth_tokens/{token}", LIVE],
  [
    "POST",
    "/{v}/environments:leaseInteractions",
    "Google's worker protocol. Its sandboxes are already on your machines",
  ],
];

export function unsupportedRoutes(): Route[] {
  return UNSUPPORTED.map(([method, path, what]) =>
    route({
      method,
      path,
      summary: "Left out on purpose; answers 400",
      handle: () => Promise.reject(new BerthError("invalid_request", `Berth does not support ${what}.`)),
    }),
  );
}
