// Dialogs, and copying, which may need one.

import { alarm, button, draw, fill, make, onSubmit, toast, whileBusy } from './dom.js';

/** The field to correct after a refusal that only the other side could make. @type {Record<string, string>} */
const fieldOfCode = {
  wrong_password: 'password', wrong_room: 'room', relay_not_found: 'relay', no_answer: 'relay', address_taken: 'address', token_needed: 'token', wrong_token: 'token',
};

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
      // With an invite, an empty field is not what went wrong.
      const blamed = input.name === fieldOfCode[problem.code] && (input.value !== '' || input.name === 'token');
      const wrong = problem.field ? input.name === problem.field : blamed;
      input.ariaInvalid = String(wrong);
      if (!wrong) continue;
      input.closest('details')?.setAttribute('open', '');
      input.focus();
      input.select();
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

/** Leaves out the facts that have no value. @param {[string, import('./dom.js').Child][]} facts */
export const factList = (facts) => make('dl', {}, ...facts.flatMap(([name, value]) => (value ? [make('dt', {}, name), make('dd', {}, value)] : [])));

/** Where the browser refuses the clipboard, it shows the text to copy by hand.
 * @param {string} text @param {string} done */
export async function copy(text, done) {
  try {
    await navigator.clipboard.writeText(text);
    toast(done);
  } catch {
    const input = make('input', { value: text, readOnly: true, ariaLabel: 'Text to copy' });
    new Dialog('Copy this', [make('p', {}, 'The browser would not copy it. Press Ctrl+C, or hold a finger on it.'), input], {});
    input.select();
  }
}

/** @param {string} text */
export function copyButton(text) {
  if (!text) return undefined;
  const icon = draw('svg', { viewBox: '0 0 24 24', 'aria-hidden': 'true' },
    draw('rect', { x: 8, y: 8, width: 14, height: 14, rx: 3 }), draw('path', { d: 'M3 16V6a3 3 0 0 1 3-3h10' }));
  const label = `Copy ${text}`;
  return make('button', { type: 'button', className: 'copy', title: label, ariaLabel: label, onclick: () => copy(text, `Copied ${text}`) }, make('span', {}, text), icon);
}
