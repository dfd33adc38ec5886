package policy

import pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"

// CompareTags orders any two tags as the ladder's policy does, whatever their shapes. It reports false if
// either has no place in that order, as a tag whose build time is unknown has none among the newest.
func (l *Ladder) CompareTags(a, b *pawlv1.Version) (int, bool) {
	first := l.rungOf(a)
	second := l.rungOf(b)
	for _, r := range []Rung{first, second} {
		if l.unranked(r) != "" || l.order == Newest && r.Built().IsZero() {
			return 0, false
		}
	}
	return l.Compare(first, second), true
}
