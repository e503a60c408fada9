// Who is here, and who is away.

import { Details } from './details.js';
import { copyButton } from './dialog.js';
import { button, byID, fill, make, tag } from './dom.js';
import { ago, nameNode, nameText } from './names.js';
import { feltLoss, lossText, pathText, pingText, toneOf } from './path.js';

/**
 * What a row shows. Only a private room has a listing, and only another member who is present is a peer.
 * @typedef {Pick<api.Peer, 'name' | 'address' | 'dns_name'> & {self?: boolean, peer?: api.Peer, listing?: api.Member}} Entry
 */

/** @type {Map<string, Row>} */
const rows = new Map();

/** Returns the line under a name, the tone of that, and the dot's. @param {Entry} entry @param {api.Status} status */
function standing({ self, peer, listing }, status) {
  const cutOff = ['offline', 'room_closed'].includes(status.error?.code ?? '');
  if (self) return ['This PC', '', status.state === 'connected' ? 'good' : 'warn'];
  if (!peer) return [ago(listing?.last_seen) ? `Away, last seen ${ago(listing?.last_seen)}` : 'Away', '', ''];
  if (peer.reachable === false || (cutOff && (peer.path === 'relay' || status.error?.code === 'offline'))) return ['No answer', 'bad', 'bad'];
  const loss = feltLoss(peer);
  const lossy = toneOf(loss, 0.01, 0.05);
  return [pathText(peer) + (lossy && ` · ${lossText(loss)} loss`), lossy, peer.reachable === null && status.state !== 'connected' ? 'warn' : 'good'];
}

/** One member. It is updated in place, so that a button in it keeps the focus. */
class Row {
  #dot = make('span');
  #name = make('div', { className: 'grow' });
  #address = make('span');
  #ping = make('span');
  #more = button('Details', () => {}, { className: 'link' });
  /** @type {Details | undefined} */
  #details;
  element = make('li', { className: 'member' }, this.#dot, this.#name, this.#address, this.#ping, this.#more);

  /** @param {Entry} entry @param {api.Status} status @param {boolean} mayManage */
  show(entry, status, mayManage) {
    const { name, self, peer, listing } = entry;
    const [line, tone, dot] = standing(entry, status);
    const ping = peer && dot !== 'bad' ? peer.rtt_ms : null;
    this.#dot.className = `dot ${dot}`;
    fill(this.#name,
      make('div', { className: 'row wrap' }, nameNode(name), tag(self && 'You'), tag(listing?.owner && 'Owner'), tag(listing?.new && 'New', 'warn')),
      make('p', { className: `toned ${tone}` }, line));
    fill(this.#address, copyButton(entry.address));
    fill(this.#ping, peer && pingText(ping));
    this.#ping.className = `figure ${toneOf(ping, 120, 250)}`;
    this.#more.ariaLabel = `Details of ${nameText(name)}`;
    this.#more.onclick = () => {
      this.#details = new Details(name);
      this.#details.show(entry, mayManage);
    };
    if (this.#details?.dialog.element.open) this.#details.show(entry, mayManage);
  }

  remove() {
    this.element.remove();
    this.#details?.dialog.close();
  }
}

/** @param {api.Status} status @param {api.Member[]} listed */
function entriesOf(status, listed) {
  /** @type {Map<string, Entry>} */
  const entries = new Map([['self', { ...status, self: true, listing: listed.find(({ self }) => self) }]]);
  for (const peer of status.peers) {
    let key = peer.fingerprint ?? `${peer.address} ${peer.name}`;
    while (entries.has(key)) key += '+'; // a plain relay admits twins
    entries.set(key, { ...peer, peer, listing: listed.find(({ fingerprint }) => fingerprint === peer.fingerprint) });
  }
  for (const listing of listed) {
    if (!listing.self && !entries.has(listing.fingerprint)) entries.set(listing.fingerprint, { ...listing, listing });
  }
  return entries;
}

/** Newcomers go after those who are present, so that none of their rows moves under the pointer.
 * @param {api.Status | undefined} status Nothing, outside a room. @param {api.Member[]} listed */
export function showMembers(status, listed) {
  /** @type {Map<string, Entry>} */
  const entries = status ? entriesOf(status, listed) : new Map();
  for (const [key, row] of rows) {
    if (entries.has(key)) continue;
    row.remove();
    rows.delete(key);
  }
  if (!status) return;
  for (const [key, entry] of entries) {
    const row = rows.get(key) ?? new Row();
    const list = byID(entry.peer || entry.self ? 'member-rows' : 'away-rows');
    row.show(entry, status, entries.get('self')?.listing?.owner ?? false);
    if (row.element.parentElement !== list) list.append(row.element);
    rows.set(key, row);
  }
  const away = byID('away-rows').childElementCount;
  fill(byID('member-count'), `${entries.size - away} here${away > 0 ? `, ${away} away` : ''}`);
}
