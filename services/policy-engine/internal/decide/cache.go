package decide

import (
	"regexp"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fingerprint"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/fleet"
)

// Cache keeps the results of one repository from round to round, so that only the pins whose inputs have changed are
// decided again. It is not safe for concurrent use, and the messages in the inputs must never be changed.
// A nil Cache keeps nothing.
//
// A group's results depend on three things, and the cache checks each without being told what deciding reads:
// the groupInput by its fingerprint, the clock by the time until which the results say that they are valid, and
// preflight by asking the recorded checks again.
type Cache struct {
	hasher  *fingerprint.Hasher
	indexes *candidate.Indexes
	memo    fleet.Memo
	entries map[fingerprint.Sum]*cacheEntry
}

type cacheEntry struct {
	results []Result
	checks  []answeredCheck
	// isUsed is true if the current round has used the entry.
	isUsed bool
}

type answeredCheck struct {
	check  assess.Check
	answer assess.Answer
}

// NewCache returns an empty cache.
func NewCache() *Cache {
	hasher := fingerprint.New(&regexp.Regexp{}, &semver.Constraints{}, &time.Location{})
	fingerprint.KeepSums[policy.Settings](hasher)
	return &Cache{hasher: hasher, entries: map[fingerprint.Sum]*cacheEntry{}}
}

// resolve starts a round, and returns its model.
func (c *Cache) resolve(inputs fleet.Inputs) *fleet.Fleet {
	if c == nil {
		return fleet.Resolve(inputs, candidate.NewIndexes(nil), nil)
	}
	c.indexes = candidate.NewIndexes(c.indexes)
	return fleet.Resolve(inputs, c.indexes, &c.memo)
}

// decide returns the results of decideGroup, from an earlier round if nothing that they depend on has changed.
func (c *Cache) decide(in groupInput, now clock, preflights assess.Preflights) []Result {
	if c == nil {
		return setDecisionTime(decideGroup(in, now, preflights), now.time)
	}
	key := c.hasher.Sum(in)
	entry := c.entries[key]
	if entry == nil || !entry.isValid(now.time, preflights) {
		entry = &cacheEntry{}
		if preflights != nil {
			preflights = &recorder{preflights: preflights, entry: entry}
		}
		entry.results = setDecisionTime(decideGroup(in, now, preflights), now.time)
		c.entries[key] = entry
	}
	entry.isUsed = true
	return entry.results
}

// isValid asks every check again, which also keeps the check's archives requested.
func (e *cacheEntry) isValid(now time.Time, preflights assess.Preflights) bool {
	for i := range e.results {
		if until := e.results[i].ValidUntil; !until.IsZero() && !now.Before(until) {
			return false
		}
	}
	return !slices.ContainsFunc(e.checks, func(earlier answeredCheck) bool {
		answer := preflights.Ask(earlier.check)
		isSame := answer.Error == earlier.answer.Error && answer.IsCurrentMissing == earlier.answer.IsCurrentMissing
		return !isSame || !proto.Equal(answer.Verdict, earlier.answer.Verdict)
	})
}

// endRound drops the entries that the round has not used. It keeps them if the round awaits git's history, as each
// new commit makes a round do for a moment, because most of them will be valid again once the history has been read.
func (c *Cache) endRound(awaitsHistory bool) {
	if c == nil {
		return
	}
	c.hasher.Prune()
	for key, entry := range c.entries {
		if !entry.isUsed && !awaitsHistory {
			delete(c.entries, key)
		}
		entry.isUsed = false
	}
}

// setDecisionTime records in new results when they were decided.
func setDecisionTime(results []Result, now time.Time) []Result {
	for i := range results {
		results[i].Commit.Decision.JudgedAt = timestamppb.New(now)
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
