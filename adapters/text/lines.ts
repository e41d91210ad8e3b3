/** Cuts a stream of text into lines. What goes past the length limit is dropped, not buffered. */
export class LineSplitter {
  /** Whether any line has lost its end to the limit. */
  hasCut = false;
  #partial = '';
  readonly #maxLength: number;

  constructor(maxLength: number) {
    this.#maxLength = maxLength;
  }

  push(text: string): string[] {
    if (!/[\r\n]/.test(text)) {
      this.#partial += this.#cut(text, this.#maxLength - this.#partial.length);
      return [];
    }
    const lines = (this.#partial + text)
      .split(/[\r\n]/)
      .map((line) => this.#cut(line, this.#maxLength));
    this.#partial = lines.pop() ?? '';
    return lines.filter((line) => line !== '');
  }

  /** The last line, where the text did not end with a line break. */
  end(): string[] {
    return this.push('\n');
  }

  #cut(text: string, length: number): string {
    this.hasCut ||= text.length > length;
    return text.slice(0, length);
  }
}
