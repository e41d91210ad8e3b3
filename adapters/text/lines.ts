/** Cuts a stream of text into lines. What goes past the length limit is dropped, not buffered. */
export class LineSplitter {
  #partial = '';
  readonly #maxLength: number;

  constructor(maxLength: number) {
    this.#maxLength = maxLength;
  }

  push(text: string): string[] {
    if (!/[\r\n]/.test(text)) {
      this.#partial += text.slice(0, this.#maxLength - this.#partial.length);
      return [];
    }
    const lines = (this.#partial + text)
      .split(/[\r\n]/)
      .map((line) => line.slice(0, this.#maxLength));
    this.#partial = lines.pop() ?? '';
    return lines.filter((line) => line !== '');
  }

  /** The last line, where the text did not end with a line break. */
  end(): string[] {
    return this.push('\n');
  }
}
