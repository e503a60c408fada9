package dht

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"net/netip"
	"slices"
	"time"
)

const (
	// overlap is how long before and after the turn of the hour both hashes are in use.
	overlap = 5 * time.Minute
	// neighboursAfter gives the usual case, right clocks, the time to succeed first.
	neighboursAfter = 2500 * time.Millisecond
	// farthestHour is the largest offset of a time zone.
	farthestHour = 14
	maxFarHours  = 2
)

// hours is which hashes are in use, and whose turn it is.
type hours struct {
	// topics has this hour's first.
	topics                      []*topic
	searchedOwn, searchedAround bool
	sweep                       sweep
	turns
}

// sweep is a seeker's one slow look at the hours of other time zones.
type sweep struct {
	probe *topic
	done  int
	found []int64 // offsets from our hour
}

// offset runs through 2, -2, 3, -3 and so on.
func (s *sweep) offset() int64 { return int64((2 + s.done/2) * (1 - s.done%2*2)) }

func hourOf(wall time.Time) int64 { return wall.Unix() / 3600 }

func infohash(key []byte, hour int64) id {
	mac := hmac.New(sha256.New, key)
	mac.Write(binary.BigEndian.AppendUint64([]byte("hour"), uint64(hour)))
	return id(mac.Sum(nil))
}

func (m *machine) newTopic(hour int64) *topic {
	t := &topic{hour: hour, hash: infohash(m.key, hour)}
	m.lookAgain(t)
	return t
}

func (m *machine) topicOf(hour int64) *topic {
	if i := slices.IndexFunc(m.topics, func(t *topic) bool { return t.hour == hour }); i >= 0 {
		return m.topics[i]
	}
	return nil
}

func (m *machine) chooseHours() {
	own := hourOf(m.wall)
	done := func(hour int64) bool { return m.topicOf(hour) != nil && m.topicOf(hour).searched }
	m.searchedOwn = m.searchedOwn || done(own)
	m.searchedAround = m.role == Seek && (m.searchedAround || (done(own-1) && done(own+1)))

	wanted := []int64{own}
	if m.searchedOwn {
		wanted = append(wanted, hourOf(m.wall.Add(overlap)), hourOf(m.wall.Add(-overlap)))
		if m.role == Seek && m.due(m.roleAt+neighboursAfter) {
			wanted = append(wanted, own-1, own+1)
		}
	}
	for _, offset := range m.sweep.found {
		wanted = append(wanted, own+offset)
	}
	var topics []*topic
	for i, hour := range wanted {
		if !slices.Contains(wanted[:i], hour) {
			t := m.topicOf(hour)
			if t == nil {
				t = m.newTopic(hour)
			}
			topics = append(topics, t)
		}
	}
	m.stale = m.stale || !slices.Equal(topics, m.topics)
	m.topics = topics
}

func (m *machine) searched() bool { return m.searchedOwn && (m.role != Seek || m.searchedAround) }

// sweepOn takes the sweep one query further, and reports whether it sent one.
func (m *machine) sweepOn() bool {
	s := &m.sweep
	if !m.searchedAround || s.offset() > farthestHour || len(s.found) == maxFarHours {
		return false
	}
	if s.probe == nil {
		s.probe = m.newTopic(hourOf(m.wall) + s.offset())
		s.probe.probe = true
	}
	t := s.probe
	if m.lookUp(t, 1, m.tempo().spareReserve) {
		return true
	}
	if !t.settled && !t.failed() {
		return false
	}
	reporters := map[netip.Addr]nodeSet{}
	t.sift(reporters)
	for _, nodes := range reporters {
		if len(nodes) >= quorum && !slices.Contains(s.found, s.offset()) {
			s.found = append(s.found, s.offset())
			if m.topicOf(t.hour) == nil {
				t.probe = false
				m.topics, m.stale = append(m.topics, t), true
			}
		}
	}
	s.probe = nil
	s.done++
	m.out.wait = 0
	return false
}
