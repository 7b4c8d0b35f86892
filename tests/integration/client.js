// The program of clients.py, for Node. Arguments: "chat" or "responses", and the errand as JSON.
import OpenAI from "openai";

const [api, given] = process.argv.slice(2);
const { base_url, headers, model, questions, instructions, tool } = JSON.parse(given);
const client = new OpenAI({ baseURL: base_url, defaultHeaders: headers, maxRetries: 0 });
const seen = { pieces: [], calls: [] };
const weather = ({ city }) => `Frost in ${city}`;

async function chat() {
  const tools = [{ type: "function", function: { ...tool, function: weather, parse: JSON.parse } }];
  let messages = [{ role: "system", content: instructions }];
  for (const content of questions) {
    const runner = client.chat.completions
      .runTools({ model, tools, stream: true, messages: [...messages, { role: "user", content }] })
      .on("content", (piece) => seen.pieces.push(piece))
      .on("functionToolCall", (call) => seen.calls.push(call.name));
    await runner.done();
    messages = runner.messages;
  }
}

async function responses() {
  const tools = [{ type: "function", ...tool }];
  const input = [];
  for (const content of questions) {
    input.push({ role: "user", content });
    do {
      const reply = await client.responses
        .stream({ model, instructions, tools, input, store: false })
        .on("response.output_text.delta", (event) => seen.pieces.push(event.delta))
        .finalResponse();
      input.push(...reply.output);
      for (const call of reply.output.filter((item) => item.type === "function_call")) {
        seen.calls.push(call.name);
        input.push({ type: "function_call_output", call_id: call.call_id, output: weather(JSON.parse(call.arguments)) });
      }
    } while (input.at(-1).type === "function_call_output");
  }
}

await { chat, responses }[api]();
console.log(JSON.stringify(seen));
