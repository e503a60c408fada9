// The table of members, and the chart under it.

import { Dialog, copy, factList } from './dialog.js';
import { button, byID, draw, fill, make, plural, sentence } from './dom.js';
import { openManaging, openRenaming } from './manage.js';
import { ago, isolated, nameNode, nameText } from './names.js';
import { colour, drawChart, pingsOf, trace } from './plot.js';
import { state } from './state.js';

/**
 * What a row shows. Only a private room has a listing, and only another member who is present is a peer.
 * @typedef {Pick<api.Peer, 'name' | 'address' | 'dns_name'> & {self?: boolean, peer?: api.Peer, listing?: api.Member}} Entry
 */

const unknown = '–';
const trendBox = { width: 100, height: 26 };
// This puts a steady ping near the middle of its row.
const trendHeadroom = 1.7;
// Turning by the golden angle keeps any few colours far apart.
const firstHue = 255;
const hueStep = 137.5;

/** @type {Record<string, [string, string]>} */
const paths = {
  direct: ['Direct', 'Packets go straight between your PCs.'],
  relay: ['Relay', 'Packets go by way of the relay.'],
  member: ['Via', 'Packets go by way of another member, who cannot read them.'],
  both: ['Direct + relay', 'One path carries the packets and the other their copies, which make up for loss.'],
};

/** @type {Map<string, Row>} */
const rows = new Map();
/** @type {Row | undefined} */
let highlighted;

/** @param {?number} ms */
export const pingText = (ms) => (ms === null ? unknown : `${ms.toFixed(ms < 10 ? 1 : 0)} ms`);

/** @param {?number} loss */
const lossText = (loss) => (loss === null ? unknown : `${(loss * 100).toFixed(loss > 0 && loss < 0.1 ? 1 : 0)}%`);

/** @param {?number} figure @param {number} poor @param {number} bad */
const toneOf = (figure, poor, bad) => (figure === null ? 'unknown' : figure < poor ? '' : figure < bad ? 'warn' : 'bad');

/** @param {string} text */
export function copyButton(text) {
  if (!text) return unknown;
  const icon = draw('svg', { viewBox: '0 0 24 24', 'aria-hidden': 'true' },
    draw('rect', { x: 8, y: 8, width: 14, height: 14, rx: 3 }), draw('path', { d: 'M3 16V6a3 3 0 0 1 3-3h10' }));
  const label = `Copy ${text}`;
  return make('button', { className: 'copy', title: label, ariaLabel: label, onclick: () => copy(text, `Copied ${text}`) }, make('span', {}, text), icon);
}

/** @param {api.Peer} peer */
const pathText = ({ path, via }) => (paths[path]?.[0] ?? path) + (via ? ` ${isolated(via)}` : '');

/** @param {string | false | undefined} text @param {string} [tone] */
const tag = (text, tone = '') => text && make('span', { className: `tag ${tone}` }, text);

/** @param {api.Peer} peer @param {number[]} pings */
function explainPath(peer, pings) {
  new Dialog(`The path to ${isolated(peer.name)}`, [
    factList([
      ['Path', pathText(peer)],
      ['Ping in the last minute', pings.length ? `${pingText(Math.min(...pings))} to ${pingText(Math.max(...pings))}` : unknown],
      ['Largest packet', peer.mtu === null ? unknown : `${peer.mtu} bytes`],
      ['Small packets go', peer.redundant ? 'Twice' : 'Once'],
    ]),
    make('p', {}, peer.reachable === false ? 'This member does not answer on any path. Their PC may be asleep or offline.' : paths[peer.path]?.[1]),
    peer.why_relayed && make('p', {}, ...sentence(peer.why_relayed.message)),
  ], {});
}

/** One member. It is updated in place, so that a button in it keeps the focus. */
class Row {
  /** @param {Entry} entry @param {number} place The member's colour. */
  constructor(entry, place) {
    this.entry = entry;
    this.place = place;
    this.hue = firstHue + hueStep * place;
    this.name = make('th', { scope: 'row' });
    this.address = make('td');
    this.dnsName = make('td');
    this.action = button('', () => this.entry.listing && (this.entry.self ? openRenaming : openManaging)(this.entry.listing), { className: 'link' });
    this.path = button('', () => {});
    this.ping = make('td');
    this.loss = make('td');
    this.line = draw('path', { class: 'ping' });
    this.trend = draw('svg', { viewBox: `0 0 ${trendBox.width} ${trendBox.height}`, preserveAspectRatio: 'none', role: 'img' }, this.line);
    this.absence = make('td', { colSpan: 4, className: 'absence' });
    const middle = entry.peer ? [make('td', {}, this.path), this.ping, this.loss, make('td', { className: 'trend' }, this.trend)] : [this.absence];
    this.element = make('tr', {}, this.name, this.address, this.dnsName, ...middle, make('td', { className: 'action' }, this.action));
    if (!entry.peer) return;
    colour(this.element, this.hue);
    for (const event of ['pointerenter', 'focusin']) this.element.addEventListener(event, () => highlight(this));
    for (const event of ['pointerleave', 'focusout']) this.element.addEventListener(event, () => highlight(undefined));
  }

  /** @param {Entry} entry @param {boolean} mayManage */
  show(entry, mayManage) {
    this.entry = entry;
    const { name, self, peer, listing } = entry;
    fill(this.name,
      make('span', {}, make('span', { className: 'swatch' }), nameNode(name), tag(self && 'You'), tag(listing?.owner && 'Owner'), tag(listing?.new && 'New', 'warn')),
      listing && make('small', { className: 'fingerprint', title: 'The fingerprint of this member’s key' }, listing.fingerprint));
    fill(this.address, copyButton(entry.address));
    fill(this.dnsName, copyButton(entry.dns_name));
    fill(this.action, self ? 'Rename' : 'Manage');
    this.action.ariaLabel = self ? 'Change your name' : `Manage ${nameText(name)}`;
    this.action.hidden = !listing || !(self || mayManage);
    const seen = ago(listing?.last_seen);
    if (peer) this.#showPath(peer, state.view.history ?? []);
    else if (!self) fill(this.absence, seen ? `Away, last seen ${seen}` : 'Away');
  }

  /** @param {api.Peer} peer @param {api.Sample[]} history */
  #showPath(peer, history) {
    const silent = peer.reachable === false;
    const ping = silent ? null : peer.rtt_ms;
    const pings = pingsOf(history, peer.address);
    fill(this.path, silent ? 'No answer' : pathText(peer));
    this.path.className = `tag ${silent ? 'bad' : ['relay', 'member'].includes(peer.path) ? '' : 'good'}`;
    this.path.title = 'About this path';
    this.path.onclick = () => explainPath(peer, pings);
    fill(this.ping, pingText(ping));
    this.ping.className = `figure ${toneOf(ping, 120, 250)}`;
    fill(this.loss, lossText(peer.loss));
    this.loss.className = `figure ${toneOf(peer.loss, 0.01, 0.05)}`;
    this.line.setAttribute('d', trace(history, peer.address, { ...trendBox, ceiling: Math.max(5, ...pings) * trendHeadroom }));
    this.trend.ariaLabel = pings.length ? `From ${pingText(Math.min(...pings))} to ${pingText(Math.max(...pings))}` : 'Not measured';
  }
}

/** @param {Row | undefined} row */
function highlight(row) {
  highlighted = row;
  showChart();
}

function showChart() {
  const history = state.view.history ?? [];
  const measured = [...rows.values()].filter(({ entry }) => entry.peer && pingsOf(history, entry.address).length > 0);
  const picked = measured.some((row) => row === highlighted);
  byID('chart-card').hidden = measured.length === 0;
  drawChart(byID('chart'), history, measured.map((row) => ({ address: row.entry.address, hue: row.hue, dimmed: picked && row !== highlighted })));
}

function freePlace() {
  const taken = new Set([...rows.values()].map((row) => row.place));
  let place = 0;
  while (taken.has(place)) place++;
  return place;
}

/** A member has another key while away, and so a row of the other kind. @param {api.Status} status @param {api.Member[]} listed */
function entriesOf(status, listed) {
  /** @type {Map<string, Entry>} */
  const entries = new Map([['self', { ...status, self: true, listing: listed.find(({ self }) => self) }]]);
  for (const peer of status.peers) {
    let key = peer.fingerprint ?? `${peer.address} ${peer.name}`;
    while (entries.has(key)) key += '+'; // a plain relay admits twins
    entries.set(key, { ...peer, peer, listing: listed.find(({ fingerprint }) => fingerprint === peer.fingerprint) });
  }
  for (const listing of listed) {
    if (!listing.self && !entries.has(listing.fingerprint)) entries.set(`away ${listing.fingerprint}`, { ...listing, listing });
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
    row.element.remove();
    rows.delete(key);
  }
  for (const [key, entry] of entries) {
    const row = rows.get(key) ?? new Row(entry, entry.peer ? freePlace() : -1);
    row.show(entry, entries.get('self')?.listing?.owner ?? false);
    if (!rows.has(key)) byID(entry.peer || entry.self ? 'member-rows' : 'away-rows').append(row.element);
    rows.set(key, row);
  }
  const away = byID('away-rows').childElementCount;
  fill(byID('member-count'), plural(entries.size, 'member') + (away > 0 ? `, ${away} away` : ''));
  showChart();
}

addEventListener('resize', showChart);
