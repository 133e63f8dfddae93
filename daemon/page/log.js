// log.js: reads an event log to its end, gathers its summaries by tag, and then follows it.

import { getText, pause, Problem } from "./api.js";
import { fromBase64 } from "./text.js";

const LARGEST_BATCH = 16384;
const BATCH_BYTES = 4 << 20;
const WAIT_SECONDS = 10;
const RETRY_MS = 1000;
const PASSING = ["out_of_range", "incomplete", "busy", "unreachable"];

function fromHalf(bits) {
  const sign = bits & 0x8000 ? -1 : 1;
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
}

const fromBfloat = (bits) => new Float32Array(Uint32Array.of(bits << 16).buffer)[0];

// For each dtype: the list that holds it, its getter in tensorContent, and any conversion.
const DTYPES = new Map([
  ["DT_FLOAT", ["floatVal", "getFloat32"]],
  ["DT_DOUBLE", ["doubleVal", "getFloat64"]],
  ["DT_HALF", ["halfVal", "getUint16", fromHalf]],
  ["DT_BFLOAT16", ["halfVal", "getUint16", fromBfloat]],
  ["DT_INT8", ["intVal", "getInt8"]],
  ["DT_INT16", ["intVal", "getInt16"]],
  ["DT_INT32", ["intVal", "getInt32"]],
  ["DT_INT64", ["int64Val", "getBigInt64"]],
  ["DT_UINT8", ["intVal", "getUint8"]],
  ["DT_UINT16", ["intVal", "getUint16"]],
  ["DT_UINT32", ["uint32Val", "getUint32"]],
  ["DT_UINT64", ["uint64Val", "getBigUint64"]],
  ["DT_BOOL", ["boolVal", "getUint8"]],
]);

/** NaN for a tensor that holds no number. */
function numberIn(tensor) {
  const [list, getter, convert = Number] = DTYPES.get(tensor.dtype) ?? [];
  if (!list) return NaN;
  if (!tensor.tensorContent) return convert(tensor[list]?.[0] ?? 0);
  try {
    return convert(new DataView(fromBase64(tensor.tensorContent).buffer)[getter](0, true));
  } catch {
    return NaN;
  }
}

/** The pictures of a summary's value, in base64. A tensor starts with their width and height. */
export const picturesIn = (value) =>
  value.image ? [value.image.encodedImageString ?? ""] : (value.tensor?.stringVal?.slice(2) ?? []);

export const tagOf = (value) => value.tag ?? value.nodeName ?? "";

function addPoint(seriesByTag, tag, step, offset, value) {
  if (!seriesByTag.has(tag)) seriesByTag.set(tag, { tag, steps: [], offsets: [], values: [] });
  const series = seriesByTag.get(tag);
  series.steps.push(step);
  series.offsets.push(offset);
  series.values.push(value);
}

export class Log {
  #plugins;
  #generation;
  #batch;

  constructor(file) {
    this.file = file;
    this.#restart();
  }

  #restart() {
    this.scalars = new Map();
    this.images = new Map();
    this.offset = 0;
    this.events = 0;
    this.otherRecords = 0;
    /** Problems with records that were passed over. */
    this.skipped = [];
    /** The Problem that reading stopped at, which is out_of_range at a clean end. */
    this.end = null;
    this.#plugins = new Map();
    this.#generation = null;
    this.#batch = 1;
  }

  #add({ offset, type, value: event }) {
    if (type !== "event") {
      this.otherRecords++;
      return;
    }
    this.events++;
    const step = Number(event.step ?? 0);
    for (const value of event.summary?.value ?? []) {
      const tag = tagOf(value);
      // Some writers name the plugin only in a tag's first value.
      const plugin = value.metadata?.pluginData?.pluginName ?? this.#plugins.get(tag);
      this.#plugins.set(tag, plugin);
      if ("simpleValue" in value) {
        addPoint(this.scalars, tag, step, offset, Number(value.simpleValue));
      } else if (value.tensor && plugin === "scalars") {
        addPoint(this.scalars, tag, step, offset, numberIn(value.tensor));
      } else if (value.image || (value.tensor && plugin === "images")) {
        addPoint(this.images, tag, step, offset, null);
      }
    }
  }

  async #readBatch(signal) {
    const { file, offset } = this;
    const request = { file, offset, count: this.#batch, format: "json" };
    Object.assign(request, { generation: this.#generation, wait: this.end && WAIT_SECONDS });
    const { headers, text } = await getText("records", request, signal);
    const lines = text.split("\n").filter(Boolean);
    for (const line of lines) this.#add(JSON.parse(line));
    this.offset = Number(headers.get("Record-Next-Offset"));
    this.#generation = headers.get("Record-Generation");
    this.end = null;
    const fitting = Math.ceil((BATCH_BYTES * lines.length) / text.length);
    this.#batch = Math.min(fitting, 16 * this.#batch, LARGEST_BATCH);
  }

  /** Returns whether it is worth going on. */
  #cope(problem) {
    const { code, nextOffset } = problem;
    if (code === "stale") {
      this.#restart();
    } else if (code === "too_large" && this.#batch > 1) {
      this.#batch = 1;
    } else if (nextOffset > this.offset && !PASSING.includes(code)) {
      this.skipped.push(problem);
      this.offset = nextOffset;
    } else {
      this.end = problem;
      return PASSING.includes(code);
    }
    return true;
  }

  /** Calls `onChange` after each step, until it is aborted or can read no further. */
  async follow(signal, onChange) {
    for (let goesOn = true; goesOn; ) {
      try {
        await this.#readBatch(signal);
        if (this.events === 0 && this.otherRecords > 1) {
          const detail = "This file does not start with events, so it has no summaries.";
          throw new Problem({ code: "not_a_log", detail });
        }
      } catch (error) {
        signal.throwIfAborted();
        goesOn = this.#cope(error);
      }
      onChange();
      if (this.end) await pause(RETRY_MS, signal);
    }
  }
}
