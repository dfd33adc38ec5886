package decide

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fingerprint"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// spareEntryShare is for how many groups the cache may keep one entry that is not in use.
const spareEntryShare = 64

// Cache keeps the results of one repository from round to round, so that only the pins whose inputs have changed are
// decided again. It is not safe for concurrent use, and the messages in the inputs must never be changed.
// A nil Cache keeps nothing.
//
// A group's results depend on three things, and the cache checks each without being told what deciding reads:
// the groupInput by its fingerprint, the clock by the time until which the results say that they are valid, and
// preflight by asking the recorded checks again. A group is not even hashed if the resolver says that it is unchanged.
type Cache struct {
	hasher   *fingerprint.Hasher
	resolver fleet.Resolver
	entries  map[fingerprint.Sum]*cacheEntry
	// byGroup has the entry of each group of the model, or nil if the group may have changed since it was decided.
	byGroup []*cacheEntry
	// hadPreflights is true if the last round had preflights.
	hadPreflights bool
	// round is the number of the current round.
	round int
}

type cacheEntry struct {
	results []Result
	checks  []answeredCheck
	// usedIn is the number of the last round that has used the entry.
	usedIn int
	// expires is true if a result is valid only until some time. Few are, so most results need not be read for that.
	expires bool
}

type answeredCheck struct {
	check  assess.Check
	answer assess.Answer
}

// NewCache returns an empty cache.
func NewCache() *Cache {
	return &Cache{hasher: fleet.NewHasher(), entries: map[fingerprint.Sum]*cacheEntry{}}
}

// resolve starts a round, and returns its model.
func (c *Cache) resolve(inputs Inputs) *fleet.Fleet {
	if c == nil {
		return Resolve(inputs)
	}
	c.round++
	f, mayDiffer := c.resolver.Resolve(inputs.Inputs)
	hasPreflights := inputs.Preflights != nil
	if mayDiffer == nil || hasPreflights != c.hadPreflights {
		c.byGroup = make([]*cacheEntry, len(f.Groups))
	}
	c.hadPreflights = hasPreflights
	for i, differs := range mayDiffer {
		if differs {
			c.byGroup[i] = nil
		}
	}
	return f
}

// decideGroupAt is decide for the group at a position in the round's model.
func (c *Cache) decideGroupAt(position int, f *fleet.Fleet, now clock, preflights assess.Preflights) []Result {
	input := func() groupInput { return newGroupInput(f, f.Groups[position], preflights) }
	if c == nil {
		return c.decide(input(), now, preflights)
	}
	if c.byGroup[position] == nil {
		in := input()
		c.byGroup[position] = c.entryFor(in)
		input = func() groupInput { return in }
	}
	c.byGroup[position].usedIn = c.round
	return c.byGroup[position].validResults(input, now, preflights)
}

// decide returns the results of decideGroup, from an earlier round if nothing that they depend on has changed.
func (c *Cache) decide(in groupInput, now clock, preflights assess.Preflights) []Result {
	if c == nil {
		return setDecisionTime(decideGroup(in, now, preflights), now)
	}
	return c.entryFor(in).validResults(func() groupInput { return in }, now, preflights)
}

// entryFor returns an entry without results for an input that is new.
func (c *Cache) entryFor(in groupInput) *cacheEntry {
	key := c.hasher.Sum(in)
	if c.entries[key] == nil {
		c.entries[key] = &cacheEntry{}
	}
	c.entries[key].usedIn = c.round
	return c.entries[key]
}

// validResults returns the entry's results, after deciding the group if they are missing or out of date.
func (e *cacheEntry) validResults(input func() groupInput, now clock, preflights assess.Preflights) []Result {
	if e.results != nil && e.isValid(now.time, preflights) {
		return e.results
	}
	e.checks = nil
	if preflights != nil {
		preflights = &recorder{preflights: preflights, entry: e}
	}
	in := input()
	e.results = setDecisionTime(decideGroup(in, now, preflights), now)
	e.expires = slices.ContainsFunc(e.results, func(result Result) bool { return !result.ValidUntil.IsZero() })
	markIfIdle(in.group.Pins, e.results)
	return e.results
}

// isValid asks every check again, which also keeps the check's archives requested.
func (e *cacheEntry) isValid(now time.Time, preflights assess.Preflights) bool {
	if e.expires && e.hasExpired(now) {
		return false
	}
	return !slices.ContainsFunc(e.checks, func(earlier answeredCheck) bool {
		answer := preflights.Ask(earlier.check)
		isSame := answer.Error == earlier.answer.Error && answer.IsCurrentMissing == earlier.answer.IsCurrentMissing
		return !isSame || !proto.Equal(answer.Verdict, earlier.answer.Verdict)
	})
}

func (e *cacheEntry) hasExpired(now time.Time) bool {
	for i := range e.results {
		if until := e.results[i].ValidUntil; !until.IsZero() && !now.Before(until) {
			return true
		}
	}
	return false
}

// endRound drops the entries that the round has not used. It keeps them if the round awaits git's history, as each
// new commit makes a round do for a moment, because most of them will be valid again once the history has been read.
func (c *Cache) endRound(awaitsHistory bool) {
	if c == nil {
		return
	}
	c.hasher.Prune()
	// Looking at every entry is not worth it for a few.
	if !awaitsHistory && len(c.entries) > len(c.byGroup)+len(c.byGroup)/spareEntryShare {
		maps.DeleteFunc(c.entries, func(_ fingerprint.Sum, entry *cacheEntry) bool { return entry.usedIn != c.round })
	}
}

// setDecisionTime records in new results when they were decided.
func setDecisionTime(results []Result, now clock) []Result {
	for i := range results {
		results[i].Commit.Decision.JudgedAt = now.timestamp
	}
	return results
}

// recorder notes in a cache entry which checks are asked, and their answers.
type recorder struct {
	preflights assess.Preflights
	entry      *cacheEntry
}

func (r *recorder) Ask(check assess.Check) assess.Answer {
	answer := r.preflights.Ask(check)
	r.entry.checks = append(r.entry.checks, answeredCheck{check: check, answer: answer})
	return answer
}
