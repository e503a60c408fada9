// Dialogs, and copying, which may need one.

import { alarm, button, fill, make, onSubmit, toast, whileBusy } from './dom.js';

let made = 0;

/** A modal form, which is in the document only while it is open. */
export class Dialog {
  /**
   * @param {string} title
   * @param {import('./dom.js').Child[]} body
   * @param {{action?: string, dismiss?: string, submit?: () => Promise<unknown>, dismissed?: () => unknown, wide?: boolean}} options
   *   Without an action, it can only be closed.
   */
  constructor(title, body, { action, dismiss: dismissLabel = action ? 'Cancel' : 'Close', submit, dismissed, wide }) {
    const heading = make('h2', { id: `dialog-${++made}` }, title);
    const dismiss = () => {
      this.close();
      dismissed?.();
    };
    this.action = make('button', { className: 'primary' }, action);
    this.error = make('div', { className: 'error' });
    this.form = make('form', {}, heading, make('div', { className: 'body', id: `${heading.id}-body` }, ...body), this.error,
      make('div', { className: 'row actions' }, button(dismissLabel, dismiss), action && this.action));
    this.element = make('dialog', { className: wide ? 'wide' : '', oncancel: dismiss }, this.form);
    this.element.setAttribute('aria-labelledby', heading.id);
    if (!wide) this.element.setAttribute('aria-describedby', `${heading.id}-body`);
    onSubmit(this.form, () => submit && whileBusy(this.action, submit));
    this.open();
  }

  open() {
    if (this.element.open) return;
    document.body.append(this.element);
    this.element.showModal();
  }

  close() {
    this.element.close();
    this.element.remove();
  }

  /** Shows the problem, and goes to the field that it is about. @param {api.Error} problem */
  fail(problem) {
    this.open();
    fill(this.error, alarm('', problem.message));
    for (const input of this.form.querySelectorAll('input')) {
      const wrong = input.name === problem.field;
      input.ariaInvalid = String(wrong);
      if (!wrong) continue;
      input.closest('details')?.setAttribute('open', '');
      input.focus();
    }
  }
}

/** @param {string} title @param {string} text @param {string} action @returns {Promise<boolean>} */
export function ask(title, text, action) {
  return new Promise((resolve) => {
    const submit = async () => {
      dialog.close();
      resolve(true);
    };
    const dialog = new Dialog(title, [make('p', {}, text)], { action, submit, dismissed: () => resolve(false) });
  });
}

/** @param {[string, string][]} facts */
export const factList = (facts) => make('dl', {}, ...facts.flatMap(([name, value]) => [make('dt', {}, name), make('dd', {}, value)]));

/** Where the browser refuses the clipboard, it shows the text to copy by hand.
 * @param {string} text @param {string} done */
export async function copy(text, done) {
  try {
    await navigator.clipboard.writeText(text);
    toast(done);
  } catch {
    const input = make('input', { value: text, readOnly: true, ariaLabel: 'Text to copy' });
    new Dialog('Copy this', [make('p', {}, 'The browser would not copy it. Press Ctrl+C.'), input], {});
    input.select();
  }
}
