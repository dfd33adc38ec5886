package observation

import (
	"regexp"
	"strconv"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// CommitField is the key under which a health history keeps a release's commits, as if they were one more version.
const CommitField = "commit"

// shortCommitLength is how many digits of a commit Flux puts into a chart's version.
const shortCommitLength = 12

var commitID = regexp.MustCompile(`^[0-9a-f]{12,64}$`)

// ShortCommit returns a commit's id as reports have it. It returns "" for a text that is no commit's id.
func ShortCommit(id string) string {
	if !commitID.MatchString(id) {
		return ""
	}
	return id[:shortCommitLength]
}

// PinCommits returns reported commits as the version of CommitField. Its digest says which apply they belong to.
func PinCommits(commits *pawlv1.ReportedCommits) *pawlv1.Pinned {
	return &pawlv1.Pinned{
		Version: strings.Join(commits.GetIds(), " "),
		Digest:  strconv.FormatInt(commits.GetApplyId(), 10),
	}
}

// CommitsOf returns the commits in a version of CommitField.
func CommitsOf(pinned *pawlv1.Pinned) []string { return strings.Fields(pinned.GetVersion()) }
