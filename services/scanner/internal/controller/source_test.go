package controller_test

import (
	"testing"
	"time"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestScanningASource(t *testing.T) {
	t.Parallel()
	t.Run("a new version gets the time at which it was first seen", func(t *testing.T) {
		f := startInstallation(t)
		f.charts.publish(t, "1.0.0", "1.1.0", "1.2.0")
		f.tick()
		versions := f.catalog()
		if !versions["1.1.0"].GetFirstSeen().AsTime().Equal(startTime) {
			t.Errorf("the old version is %v", versions["1.1.0"])
		}
		if !versions["1.2.0"].GetFirstSeen().AsTime().Equal(f.clock.Now()) {
			t.Errorf("the new version is %v", versions["1.2.0"])
		}
	})
	t.Run("a failure keeps the last good catalog", func(t *testing.T) {
		f := startInstallation(t)
		f.charts.publish(t)
		f.tick()
		if head := f.sourceHead(); head.GetError() == "" || len(f.catalog()) != 2 {
			t.Errorf("got the head %v and the versions %v", head, f.catalog())
		}
	})
	t.Run("repeated failures skip more and more generations", func(t *testing.T) {
		f := startInstallation(t)
		f.charts.publish(t)
		for i, want := range []int32{1, 2, 2, 3, 3, 3, 3, 4} {
			f.tick()
			if got := f.sourceHead().GetFailures(); got != want {
				t.Fatalf("after %d intervals there are %d failures, want %d", i+1, got, want)
			}
		}
	})
	t.Run("a forced scan ignores the back-off", func(t *testing.T) {
		f := startInstallation(t)
		f.charts.publish(t)
		f.tick()
		f.charts.publish(t, "2.0.0")
		f.scan(&pawlv1.ScanRequest{Sources: []string{"shop"}})
		head := f.sourceHead()
		if head.GetError() != "" || head.GetFailures() != 0 || f.catalog()["2.0.0"] == nil {
			t.Errorf("got the head %v and the versions %v", head, f.catalog())
		}
	})
	t.Run("first-seen times pass from one command to the next", func(t *testing.T) {
		f := newFixture(t)
		for range 2 {
			f.start(singleCommand)
			f.scan(&pawlv1.ScanRequest{})
			if version := f.catalog()["1.1.0"]; !version.GetFirstSeen().AsTime().Equal(startTime) {
				t.Errorf("got %v", version)
			}
			f.stop()
			f.clock.Advance(time.Hour)
		}
	})
}
