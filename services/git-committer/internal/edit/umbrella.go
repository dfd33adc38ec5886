package edit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-dev/pawl/internal/editedfiles"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/chartfile"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// This file adds what must change along with the version of a chart's dependency: the lock file, and the chart's own
// version. Both depend on all the edits so far, so they are worked out for each commit.

// chartVersion is the version in one Chart.yaml, as of the latest commit.
type chartVersion struct {
	// edited is what the edits alone make of it, and committed is what the commit has.
	edited, committed string
}

// completeCharts adds the lock files and the charts' own versions to the edited files of a commit.
func (e *editor) completeCharts(updates []*pawlv1.Update, files map[string][]byte) error {
	locks := map[string]string{}
	for _, update := range updates {
		for _, edit := range update.GetEdits() {
			if lock, _ := editedfiles.Companions(edit.GetSpan()); lock != "" {
				locks[lock] = editedPath(edit)
			}
		}
	}
	for lock, declaring := range locks {
		if err := e.updateLock(files, lock, declaring); err != nil {
			return err
		}
	}
	mustRaise := raisedCharts(updates)
	// An edit of a Chart.yaml starts from the original, which lacks what an earlier commit has raised.
	charts := maps.Clone(mustRaise)
	for name := range files {
		if e.isRaisedInChange[name] {
			charts[name] = true
		}
	}
	for _, chart := range slices.Sorted(maps.Keys(charts)) {
		if err := e.setChartVersion(files, chart, mustRaise[chart]); err != nil {
			return err
		}
	}
	return nil
}

// raisedCharts returns the path of each Chart.yaml whose version some updates raise.
func raisedCharts(updates []*pawlv1.Update) map[string]bool {
	charts := map[string]bool{}
	for _, update := range updates {
		for _, edit := range update.GetEdits() {
			if _, chart := editedfiles.Companions(edit.GetSpan()); chart != "" {
				charts[chart] = true
			}
		}
	}
	return charts
}

// markIDLength is enough to tell apart the open pull requests of one chart.
const markIDLength = 8

// markRaisedCharts makes each version that a commit raises conflict with any other commit's raise of that version.
func markRaisedCharts(updates []*pawlv1.Update, files map[string][]byte) error {
	var contents []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		contents = append(contents, name, string(files[name]))
	}
	id := text.HashID(contents...)[:markIDLength]
	for name := range raisedCharts(updates) {
		marked, err := chartfile.MarkVersion(files[name], id)
		if err != nil {
			return refuse(name, err)
		}
		files[name] = marked
	}
	return nil
}

// updateLock makes a lock file match the edited file that declares the dependencies.
func (e *editor) updateLock(files map[string][]byte, lockPath, declaringPath string) error {
	original, err := e.originals.Read(declaringPath)
	if err != nil {
		return err
	}
	lock, err := e.originals.Read(lockPath)
	if err != nil {
		return err
	}
	files[lockPath], err = chartfile.UpdateLock(lock, original, files[declaringPath])
	return refuse(lockPath, err)
}

// setChartVersion gives a Chart.yaml the version that it has in this commit.
func (e *editor) setChartVersion(files map[string][]byte, name string, mustRaise bool) error {
	original, err := e.originals.Read(name)
	if err != nil {
		return err
	}
	if files[name] == nil {
		files[name], err = yamldoc.Apply(original, e.edits[name])
		if err != nil {
			return refuse(name, err)
		}
	}
	files[name], err = e.withNextVersion(name, original, files[name], mustRaise)
	return refuse(name, err)
}

func (e *editor) withNextVersion(name string, original, edited []byte, mustRaise bool) ([]byte, error) {
	last, isKnown := e.chartVersions[name]
	if !isKnown {
		span, err := chartfile.VersionSpan(original)
		if err != nil {
			return nil, err
		}
		last = chartVersion{edited: span.GetValue(), committed: span.GetValue()}
	}
	span, err := chartfile.VersionSpan(edited)
	if err != nil {
		return nil, err
	}
	next := chartVersion{edited: span.GetValue(), committed: last.committed}
	switch {
	case next.edited != last.edited && next.edited != last.committed:
		next.committed = next.edited // The chart's version follows a pin, and has moved with it.
	case mustRaise:
		next.committed, err = chartfile.Raise(last.committed)
	}
	e.chartVersions[name] = next
	if err != nil || next.committed == next.edited {
		return edited, err
	}
	return yamldoc.Apply(edited, []*pawlv1.Edit{{Span: span, Value: next.committed}})
}

// refuse turns an error in a file's content into a refusal. It returns nil for nil.
func refuse(name string, err error) error {
	if err == nil {
		return nil
	}
	return &git.RefusedError{Reason: fmt.Sprintf("%s: %v", name, err)}
}
