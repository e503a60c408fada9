// Pings over the last minute.

import { draw } from './dom.js';

const span = 60_000;
// Samples come each second, so a longer pause is time in which nothing was measured.
const longestStep = 2500;

/** @param {api.Sample[]} history @param {string} address */
export const pingsOf = (history, address) => history.flatMap((sample) => sample.pings[address] ?? []);

/** A round figure above every ping, whose half is round too. @param {number[]} pings */
function ceilingOf(pings) {
  const highest = Math.max(8, ...pings) * 1.1;
  const magnitude = 10 ** Math.floor(Math.log10(highest));
  return magnitude * ([1, 2, 3, 4, 6, 8].find((step) => step * magnitude >= highest) ?? 10);
}

/**
 * The path of one member's pings in a box, broken wherever there was none.
 * @param {api.Sample[]} history @param {string} address
 * @param {{width: number, height: number, ceiling: number}} box
 */
function trace(history, address, { width, height, ceiling }) {
  const now = history.at(-1)?.at ?? 0;
  let path = '';
  let last = -Infinity;
  for (const { at, pings } of history) {
    const ping = pings[address];
    if (ping === undefined) {
      last = -Infinity;
      continue;
    }
    const point = `${(width * Math.max(0, 1 - (now - at) / span)).toFixed(1)} ${(height * (1 - ping / ceiling)).toFixed(1)}`;
    path += at - last > longestStep ? `M${point}h0` : `L${point}`; // h0 draws a lone ping as a dot
    last = at;
  }
  return path;
}

/** @param {Element} chart @param {api.Sample[]} history @param {string} address */
export function drawChart(chart, history, address) {
  const [left, top, bottom] = [56, 10, 24];
  const box = {
    width: Math.max(0, chart.clientWidth - left),
    height: Math.max(0, chart.clientHeight - top - bottom),
    ceiling: ceilingOf(pingsOf(history, address)),
  };
  const levels = [0, 0.5, 1].flatMap((share) => {
    const y = box.height * (1 - share);
    return [draw('line', { x2: box.width, y1: y, y2: y }), draw('text', { x: -10, y: y + 4, 'text-anchor': 'end' }, `${box.ceiling * share} ms`)];
  });
  const times = [['60 s ago', 'start'], ['30 s', 'middle'], ['now', 'end']]
    .map(([text, anchor], i) => draw('text', { x: (box.width * i) / 2, y: box.height + 20, 'text-anchor': anchor }, text));
  const line = draw('path', { class: 'ping', d: trace(history, address, box) });
  chart.replaceChildren(draw('g', { transform: `translate(${left} ${top})` }, ...levels, ...times, line));
}
