package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/pawl-dev/pawl/internal/runmode"
)

// PullRequests configures the pull requests that Pawl opens.
type PullRequests struct {
	// Limit is how many pull requests may be open in one repository. 0 means no limit.
	Limit     int      `yaml:"limit"`
	Labels    []string `yaml:"labels"`
	Reviewers []string `yaml:"reviewers"`
	// MergeMethod is "" to let Pawl pick a method that the repository allows.
	MergeMethod  MergeMethod  `yaml:"mergeMethod"`
	BranchPrefix BranchPrefix `yaml:"branchPrefix"`
	// AwaitChecks is how long autoMerge waits for a first check to appear on a commit, before it merges without one.
	AwaitChecks Duration `yaml:"awaitChecks"`
	// CheckOthers makes an installation check other people's pull requests from the repository's own branches, and keep
	// a comment on each. CheckForks does the same for pull requests from forks.
	CheckOthers bool `yaml:"checkOthers"`
	CheckForks  bool `yaml:"checkForks"`
}

// Issue configures the issue in the forge that lists the updates that are held back.
type Issue struct {
	Enabled bool `yaml:"enabled"`
}

// ChecksOthers reports whether services that run in a mode check any of other people's pull requests.
func (p PullRequests) ChecksOthers(mode runmode.Mode) bool {
	return (p.CheckOthers || p.CheckForks) && !mode.Once && !mode.DryRun
}

// MergeMethod is the way in which autoMerge merges a pull request.
type MergeMethod string

// The merge methods.
const (
	MergeCommit MergeMethod = "merge"
	Squash      MergeMethod = "squash"
	Rebase      MergeMethod = "rebase"
)

// UnmarshalText accepts only a known merge method.
func (m *MergeMethod) UnmarshalText(written []byte) error {
	return parseChoice(m, written, MergeCommit, Squash, Rebase)
}

// BranchPrefix is what the names of Pawl's branches start with, without the final slash.
type BranchPrefix string

var validBranchPrefix = regexp.MustCompile(`^\w[\w-]*(/\w[\w-]*)*$`)

// UnmarshalText validates the prefix, and drops a final slash.
func (p *BranchPrefix) UnmarshalText(written []byte) error {
	*p = BranchPrefix(strings.TrimSuffix(string(written), "/"))
	if !validBranchPrefix.MatchString(string(*p)) {
		return fmt.Errorf("%q is not a valid branch prefix; use a name such as pawl or bots/pawl", written)
	}
	return nil
}
