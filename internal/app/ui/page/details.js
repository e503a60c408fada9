// One member's addresses and connection, kept up to date while they are shown.

import { Dialog, copyButton, factList } from './dialog.js';
import { button, draw, fill, make, sentence } from './dom.js';
import { openRenaming, ownersButtons } from './manage.js';
import { isolated } from './names.js';
import { lossText, pathMeaning, pathText, pingText, unknown } from './path.js';
import { drawChart, pingsOf } from './plot.js';
import { state } from './state.js';

/** @type {Record<string, string>} */
const secondLines = { in_use: 'In use', standby: 'Standing by' };

/** @param {?number} out @param {?number} back */
const bothWays = (out, back) => (out === null && back === null ? unknown : `${lossText(out)} out, ${lossText(back)} in`);

/** @param {api.Peer} peer @param {number[]} pings @returns {[string, string][]} */
function connectionFacts(peer, pings) {
  const isPrivate = state.view.status?.private;
  return [
    ['Path', pathText(peer)],
    ['Ping', pings.length ? `${pingText(Math.min(...pings))} to ${pingText(Math.max(...pings))}` : unknown],
    // An open room measures only the way there and back, and repairs nothing.
    ['Loss on the line', isPrivate ? bothWays(peer.loss, peer.loss_in) : lossText(peer.loss)],
    ['Loss in the game', isPrivate ? bothWays(peer.game_loss, peer.game_loss_in) : ''],
    ['Largest packet', peer.mtu === null ? unknown : `${peer.mtu} bytes`],
    ['Packets go', peer.redundant ? 'More than once' : 'Once'],
    ['Second line', secondLines[peer.second_line ?? ''] ?? ''],
  ];
}

export class Details {
  #identity = make('div');
  #figures = make('div');
  #chart = draw('svg', { class: 'chart', role: 'img', 'aria-label': 'The ping in the last minute' });
  #connection = make('div', { className: 'stack' }, this.#figures, this.#chart);
  #meaning = make('p');
  #proof = make('p', { className: 'muted' }, 'A fingerprint is the same on every PC, so a friend can read theirs out to prove who they are.');
  #actions = make('div', { className: 'row wrap' });

  /** @param {string} name */
  constructor(name) {
    this.dialog = new Dialog(isolated(name), [make('div', { className: 'pair' }, make('div', { className: 'stack' }, this.#identity, this.#proof, this.#meaning, this.#actions), this.#connection)], { wide: true });
  }

  /** @param {import('./members.js').Entry} entry @param {boolean} mayManage */
  show({ address, dns_name: dnsName, peer, listing, self }, mayManage) {
    const history = state.view.history ?? [];
    const close = () => this.dialog.close();
    const rename = () => {
      close();
      openRenaming();
    };
    fill(this.#identity, factList([['Address', copyButton(address)], ['DNS name', copyButton(dnsName)], ['Fingerprint', listing?.fingerprint]]));
    fill(this.#meaning, peer && `${pathMeaning(peer)} `, ...(peer?.why_relayed ? sentence(peer.why_relayed.message) : []));
    this.#proof.hidden = !listing;
    this.#meaning.hidden = !peer;
    fill(this.#actions, listing && self && button('Change your name…', rename), ...(listing && !self && mayManage ? ownersButtons(listing, close) : []));
    this.#connection.hidden = !peer;
    if (!peer) return;
    fill(this.#figures, factList(connectionFacts(peer, pingsOf(history, address))));
    drawChart(this.#chart, history, address);
  }
}
