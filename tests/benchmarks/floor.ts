// The least that an extension can do for the same queries and tool calls. What this takes is Pi's own time.

import { createReadTool, type ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function (pi: ExtensionAPI) {
  let settle = () => {};
  pi.on("agent_settled", () => void setImmediate(settle));
  const ask = (text: string) => new Promise<void>((done) => ((settle = done), pi.sendUserMessage(text)));
  pi.registerTool({
    name: "__theta_respond_floor",
    label: "answer",
    description: "Gives the answer",
    parameters: { type: "object", properties: { value: { type: "integer" } }, required: ["value"] } as any,
    execute: async () => ({ content: [{ type: "text", text: "Received." }], details: {}, terminate: true }),
  });
  pi.registerCommand("floor", {
    handler: async (text) => {
      const [prompt, times] = text.split(" ");
      pi.setActiveTools([]);
      await ask("start");
      pi.setActiveTools(prompt === "number" ? ["__theta_respond_floor"] : []);
      const read = createReadTool(process.cwd()); // called with no validation and no hooks
      for (let n = 0; n < +times; n++) await (prompt === "read" ? read.execute("", { path: "x" }) : ask(prompt));
      await ask(`result ${times}`);
    },
  });
}
