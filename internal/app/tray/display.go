package tray

import (
	"strings"

	"fyne.io/systray"
)

// display makes each of systray's items once, and then only changes it. Removing one can
// race with a click on it, and Windows tells apart only 65,535 of all that were ever made.
type display struct {
	items   []*item
	badge   badge
	tooltip string
	// clicks holds one while another is being carried out, and further ones are lost.
	clicks chan *item
}

type item struct {
	*systray.MenuItem
	// row is as last shown.
	row    row
	hidden bool
	items  []*item
}

func (d *display) show(badge badge, headline string, menu []row) {
	first := d.items == nil
	if first {
		d.clicks = make(chan *item, 1)
		d.items = d.make(nil, menu)
	}
	if first || badge != d.badge {
		d.badge = badge
		systray.SetIcon(iconFile(badge.draw(iconSize)))
	}
	if tooltip := "Ghostlan: " + plain(headline, maxLabel); tooltip != d.tooltip {
		d.tooltip = tooltip
		systray.SetTooltip(tooltip)
	}
	update(d.items, menu)
}

func (d *display) make(parent *item, rows []row) (items []*item) {
	for _, r := range rows {
		it := new(item)
		items = append(items, it)
		switch {
		case r.line:
			systray.AddSeparator()
			continue
		case parent != nil:
			it.MenuItem = parent.AddSubMenuItem("", "")
		case r.checkbox:
			it.MenuItem = systray.AddMenuItemCheckbox("", "", false)
		default:
			it.MenuItem = systray.AddMenuItem("", "")
		}
		it.items = d.make(it, r.rows)
		go func() {
			for range it.ClickedCh {
				select {
				case d.clicks <- it:
				default:
				}
			}
		}()
	}
	return items
}

func update(items []*item, rows []row) {
	for i, it := range items {
		if r := rows[i]; !r.line {
			update(it.items, r.rows)
			it.set(r)
		}
	}
}

// set changes nothing in an item that stays hidden, since on Windows that would show it.
func (it *item) set(r row) {
	was := it.row
	if it.row = r; r.label == "" {
		if !it.hidden {
			it.hidden = true
			it.Hide()
		}
		return
	}
	if r.label != was.label {
		it.SetTitle(strings.ReplaceAll(plain(r.label, maxLabel), mnemonic, mnemonic+mnemonic))
	}
	if grey := r.do == nil && r.rows == nil; grey && !it.Disabled() {
		it.Disable()
	} else if !grey && it.Disabled() {
		it.Enable()
	}
	if r.checked && !it.Checked() {
		it.Check()
	} else if !r.checked && it.Checked() {
		it.Uncheck()
	}
	if it.hidden {
		it.hidden = false
		it.Show()
	}
}
