// Who has come and gone.

import { announce, byID, fill, make } from './dom.js';
import { isolated } from './names.js';

const maxShown = 6;

/** The events that have been seen, or nothing outside a room. @type {Set<string> | undefined} */
let known;

/** @param {api.Event} event */
const eventText = ({ kind, name, former }) => (kind === 'renamed' ? `${isolated(former ?? '')} is now ${isolated(name)}.` : `${isolated(name)} ${kind}.`);

/** @param {api.Event[] | undefined} events Nothing, outside a room. */
export function showEvents(events) {
  for (const event of events ?? []) {
    if (known?.has(JSON.stringify(event)) === false) announce(eventText(event));
  }
  known = events && new Set(events.map((event) => JSON.stringify(event)));
  const latest = events?.slice(-maxShown).reverse() ?? [];
  byID('events').hidden = latest.length === 0;
  fill(byID('events'), ...latest.map((event) => make('li', {},
    make('time', { className: 'muted', dateTime: event.time }, new Date(event.time).toLocaleTimeString([], { timeStyle: 'short' })), eventText(event))));
}
