package fix

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
)

// FixFor returns the part of the result that concerns some of the move's releases, or nil if there is no fix. It
// leaves out the findings of the other releases, and the edits of the files that only those releases read.
func (r Result) FixFor(version string, isOwn func(*pawlv1.Release) bool) *pawlv1.Fix {
	if r.Fix == nil {
		return nil
	}
	fix := proto.CloneOf(r.Fix)
	fix.Version = version
	isOthers := func(outcome Outcome) bool { return !isOwn(outcome.Check.After) }
	if !slices.ContainsFunc(r.Releases, isOthers) {
		return fix
	}
	isOwnFile := map[string]bool{}
	isOwnRelease := map[string]bool{}
	for _, outcome := range r.Releases {
		release := outcome.Check.After
		isOwnRelease[idOf(release).String()] = isOwn(release)
		for _, file := range filesOf(release) {
			isOwnFile[file] = isOwnFile[file] || isOwn(release)
		}
	}
	isOthersFile := func(file string) bool {
		isRead, isKnown := isOwnFile[file]
		return isKnown && !isRead
	}
	fix.Edits = slices.DeleteFunc(fix.Edits, func(edit *pawlv1.FixEdit) bool {
		return isOthersFile(edit.GetLocation().GetFile())
	})
	fix.Diff = withoutFiles(fix.GetDiff(), isOthersFile)
	remaining := slices.DeleteFunc(slices.Clone(fix.GetRemaining()), func(finding *pawlv1.Finding) bool {
		return !isOwnRelease[finding.GetRelease()+" in "+finding.GetCluster()]
	})
	// Without any finding, the fix would seem to be ready although another release keeps it from being so.
	if len(remaining) > 0 {
		setRemaining(fix, remaining)
	}
	return fix
}

// filesOf returns the files that define a release or set its values.
func filesOf(release *pawlv1.Release) []string {
	files := []string{release.GetLocation().GetFile(), release.GetPin().GetFile()}
	for _, origin := range assess.DetailOf(release).GetOrigins() {
		files = append(files, origin.GetLocation().GetFile())
		if key := origin.GetKeyLocation(); key != nil {
			files = append(files, key.GetFile())
		}
	}
	return files
}

// withoutFiles removes the sections of some files from a unified diff.
func withoutFiles(diff string, isDropped func(file string) bool) string {
	var kept strings.Builder
	lines := slices.Collect(strings.Lines(diff))
	isKept := true
	for i, line := range lines {
		if strings.HasPrefix(line, "--- ") && i+1 < len(lines) && strings.HasPrefix(lines[i+1], "+++ ") {
			file := strings.TrimSpace(strings.TrimPrefix(lines[i+1], "+++ "))
			isKept = !isDropped(file) && !isDropped(strings.TrimPrefix(file, "b/"))
		}
		if isKept {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
