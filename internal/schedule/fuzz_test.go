package schedule_test

import (
	"testing"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/pawl-dev/pawl/internal/schedule"
)

func FuzzDurationAgreesWithGoAndSurvivesFormatting(f *testing.F) {
	for _, seed := range []string{"30m", "1h30m", "3d", "1w2d3h", "0", "10m0.5s", "366d", "366d1h", "-1h", "d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		got, err := schedule.ParseDuration(written)
		if err != nil {
			return
		}
		if want, err := time.ParseDuration(written); err == nil && got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if again, err := schedule.ParseDuration(schedule.FormatDuration(got)); again != got || err != nil {
			t.Errorf("%s is formatted as %s, which gives %s, %v", got, schedule.FormatDuration(got), again, err)
		}
	})
}

func FuzzWindowOpensWhenCronFires(f *testing.F) {
	for _, seed := range []string{
		"0 2 * * SAT", "*/15 9-17 1,15 * MON-FRI", "0 0 29 2 *", "@weekly",
		"0 0 * * 5-7", "0 0 * * 0-7/2", "TZ=UTC", "0 0 30 2 *",
	} {
		f.Add(seed, uint32(1_800_000_000))
	}
	f.Fuzz(func(t *testing.T, start string, seconds uint32) {
		window, err := schedule.ParseInline(start + " for 1s")
		if err != nil {
			return
		}
		now := time.Unix(int64(seconds), 0).UTC().Truncate(time.Minute).Add(time.Second)
		got := window.In(time.UTC).Next(now)
		reference, err := cron.ParseStandard(start)
		if err != nil {
			return
		}
		want := reference.Next(now)
		isWithinAYear := !want.IsZero() && want.Before(now.AddDate(1, 0, 0))
		if isWithinAYear && !got.Start.Equal(want) {
			t.Errorf("after %s the window opens at %s, want %s", now, got.Start, want)
		}
	})
}
