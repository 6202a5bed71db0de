// Draws what Python describes: lines of styled text, in the transcript, above the prompt, or in an overlay.

import { getLanguageFromPath, highlightCode, type Theme, type ThemeColor } from "@earendil-works/pi-coding-agent";
import { type Component, truncateToWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";

/** `path` asks for the highlighting that suits that file, in place of `color` if Pi knows the language. */
type Span = string | { text: string; color?: ThemeColor; bold?: boolean; path?: string };
export interface Picture {
  lines: Span[][];
  wrap?: boolean;
}

/** Text from anywhere stays text: no control character reaches the terminal. */
const printable = (text: string) =>
  text
    .replaceAll("\t", "  ")
    .replace(/[\x00-\x1f\x7f-\x9f]/g, (c) => `\\x${c.charCodeAt(0).toString(16).padStart(2, "0")}`);

function paint(span: Span, theme: Theme) {
  if (typeof span === "string") return printable(span);
  let text = printable(span.text);
  const language = span.path && getLanguageFromPath(span.path);
  if (language) return highlightCode(text, language).join("");
  if (span.bold) text = theme.bold(text);
  return span.color ? theme.fg(span.color, text) : text;
}

export function draw({ lines, wrap }: Picture, theme: Theme, width: number) {
  const painted = lines.map((spans) => spans.map((span) => paint(span, theme)).join(""));
  return painted.flatMap((line) => (wrap ? wrapTextWithAnsi(line, width) : [truncateToWidth(line, width, "…")]));
}

/** A component that asks for its picture. Pi renders synchronously, so the last picture stands in until the next comes. */
export class View implements Component {
  private picture: Picture = { lines: [] };
  private drawn?: string[];
  private width = 0;
  private asked = 0;
  private taken = 0;
  /** Pi clears this when a dialog takes the keyboard from an overlay, which must then not hide it. */
  focused = true;
  handleInput?: (data: string) => void;

  constructor(
    private theme: Theme,
    private ask: (width: number) => Picture | Promise<Picture>,
    private redraw = () => {},
  ) {}

  refresh() {
    const ticket = ++this.asked;
    // A busy Pi may always have asked again before an answer comes, so a late one is still shown.
    const take = (picture: Picture) => {
      if (ticket < this.taken) return;
      this.taken = ticket;
      this.picture = picture;
      this.invalidate();
    };
    const answer = this.ask(this.width);
    if (answer instanceof Promise) answer.then(take).then(this.redraw, () => {});
    else take(answer);
  }

  render(width: number) {
    if (width !== this.width) {
      this.width = width;
      this.invalidate();
      this.refresh();
    }
    return this.focused ? (this.drawn ??= draw(this.picture, this.theme, width)) : [];
  }

  invalidate() {
    this.drawn = undefined;
  }
}
