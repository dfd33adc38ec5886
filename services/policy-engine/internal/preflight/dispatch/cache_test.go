package dispatch

import (
	"fmt"
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestAVerdictLeavesMemoryADayOrTwoAfterItsLastUse(t *testing.T) {
	const hours, hoursPerDay = 200, 24
	verdicts := newVerdictCache(t.TempDir())
	add := func(key string) { verdicts.add(&pawlv1.Verdicts{ByKey: map[string]*pawlv1.Verdict{key: {}}}) }
	add("in use")
	start := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	for hour := range hours {
		verdicts.prune(start.Add(time.Duration(hour) * time.Hour))
		add(fmt.Sprint(hour))
		if verdicts.get("in use", 0) == nil {
			t.Fatalf("a verdict that is in use is gone after %d hours", hour)
		}
	}
	for hour := range hours {
		age := hours - hour
		isKept := verdicts.get(fmt.Sprint(hour), 0) != nil
		if (isKept && age > 2*hoursPerDay) || (!isKept && age <= hoursPerDay) {
			t.Errorf("a verdict that was last used %d hours ago is kept: %t", age, isKept)
		}
	}
}
