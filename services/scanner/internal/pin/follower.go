package pin

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
)

// followsComment matches more than the valid form, so that a typo is reported.
var followsComment = regexp.MustCompile(`(?m)#[ \t]*pawl:[ \t]*(\w+)[ \t]*([^\r\n#]*)`)

// followerLine is a line that ends in "# pawl: follows RELEASE". The version on it moves with that release's pin,
// which is called its leader.
type followerLine struct {
	file *origin.File
	// start and end bound the text before the comment.
	start, end  int
	releaseName string
}

// AddFollowers gives chart pins the lines that follow them. If such a line is itself a pin, that pin is merged into
// its leader. It returns the pins that remain.
func (f Finder) AddFollowers(pins []*Pin) []*Pin {
	for _, line := range f.findFollowerLines() {
		leaders := f.findLeaders(line, pins)
		if len(leaders) == 0 {
			continue
		}
		for _, leader := range leaders {
			leader.Message.Followers = append(leader.Message.Followers, line.versionSpans(leader)...)
		}
		for _, p := range pins {
			if line.contains(p) {
				leaders[0].mergeFollower(p)
			}
		}
		pins = slices.DeleteFunc(pins, line.contains)
	}
	return pins
}

// HasFollowerLines reports whether any line follows a release, or is meant to.
func (f Finder) HasFollowerLines() bool {
	f.Report = &release.Report{}
	return len(f.findFollowerLines()) > 0 || len(f.Report.Problems) > 0
}

func (f Finder) findFollowerLines() []followerLine {
	var lines []followerLine
	isText := func(entry git.Entry) bool { return entry.Kind == git.Regular && entry.IsText() }
	for file := range f.Fleet.Repository().Snapshot.SearchFiles(isText) {
		if bytes.Contains(file.Content, []byte("pawl:")) {
			lines = append(lines, f.followerLinesIn(file)...)
		}
	}
	return lines
}

// followerLinesIn returns a file's valid follower lines, and reports the invalid ones.
func (f Finder) followerLinesIn(file *origin.File) []followerLine {
	var lines []followerLine
	content := file.Content
	for _, match := range followsComment.FindAllSubmatchIndex(content, -1) {
		line := followerLine{
			file:        file,
			start:       bytes.LastIndexAny(content[:match[0]], "\r\n") + 1,
			end:         match[0],
			releaseName: strings.TrimSpace(string(content[match[4]:match[5]])),
		}
		verb := string(content[match[2]:match[3]])
		before := strings.TrimSpace(string(content[line.start:line.end]))
		resemblesFollows := strings.EqualFold(verb, "follows") || text.Closest(verb, []string{"follows"}) != ""
		isCommentedOut := strings.HasPrefix(before, "#")
		if !resemblesFollows || isCommentedOut {
			continue
		}
		namesOneRelease := line.releaseName != "" && !strings.ContainsAny(line.releaseName, " \t")
		if verb != "follows" || !namesOneRelease || before == "" {
			const message = `expected "# pawl: follows RELEASE", at the end of the line that has the version`
			f.Report.AddPolicyProblem(problem.Error(file.At(line.end), message))
			continue
		}
		lines = append(lines, line)
	}
	return lines
}

// contains reports whether a pin's version is written on the line.
func (line followerLine) contains(p *Pin) bool {
	offset := int(p.version.span.GetOffset())
	return p.version.site != nil && p.version.site.File() == line.file && line.start <= offset && offset < line.end
}

// findLeaders returns the pins that a line follows, and reports a line that has none. If there are several leaders,
// they share the line and so move together.
func (f Finder) findLeaders(line followerLine, pins []*Pin) []*Pin {
	at := line.file.At(line.end)
	named := f.pinsOfNamedRelease(line, pins)
	if len(named) == 0 {
		names := lists.Set(lists.Map(f.Releases, func(r *release.Release) string { return r.Message.GetName() }))
		message := fmt.Sprintf("this line follows %s, and there is no such release%s",
			line.releaseName, text.Hint(line.releaseName, names))
		f.Report.AddPolicyProblem(problem.Error(at, message))
		return nil
	}
	named = slices.DeleteFunc(named, func(p *Pin) bool { return line.contains(p) || p.version.span == nil })
	if len(named) > 0 && !slices.ContainsFunc(named, line.sharesRepository) {
		message := fmt.Sprintf("this line follows %s, whose version is in another repository", line.releaseName)
		f.Report.AddPolicyProblem(problem.Error(at, message))
	}
	named = slices.DeleteFunc(named, func(p *Pin) bool { return !line.sharesRepository(p) })
	leaders := slices.DeleteFunc(slices.Clone(named), func(p *Pin) bool { return len(line.versionSpans(p)) == 0 })
	if len(leaders) == 0 && len(named) > 0 {
		message := fmt.Sprintf("this line follows %s, but does not hold its version, %s",
			line.releaseName, named[0].version.Text)
		f.Report.AddPolicyProblem(problem.Error(at, message))
		for _, p := range named {
			p.markUnsafe(problem.Where(at) + " follows it, but does not hold its version")
		}
	}
	return leaders
}

// pinsOfNamedRelease returns the pins of the release that a line names. It prefers the clusters that read the line's
// file.
func (f Finder) pinsOfNamedRelease(line followerLine, pins []*Pin) []*Pin {
	readsFile := map[string]bool{}
	for _, u := range f.Fleet.BuiltUnits() {
		readsFile[u.Cluster.Name] = readsFile[u.Cluster.Name] || u.Reads(line.file)
	}
	isNamed := func(r *release.Release) bool { return r.IsNamed(line.releaseName) }
	isNamedInReader := func(r *release.Release) bool { return isNamed(r) && readsFile[r.Message.GetCluster()] }
	var inReaders, anywhere []*Pin
	for _, p := range pins {
		if slices.ContainsFunc(p.releases, isNamedInReader) {
			inReaders = append(inReaders, p)
		} else if slices.ContainsFunc(p.releases, isNamed) {
			anywhere = append(anywhere, p)
		}
	}
	if len(inReaders) > 0 {
		return inReaders
	}
	return anywhere
}

// These match the text before and after a version that is only a part of a longer version.
var (
	versionContinuesBefore = regexp.MustCompile(`\d\.?$`)
	versionContinuesAfter  = regexp.MustCompile(`^\.?\d|^-(rc|alpha|beta)`)
)

// versionSpans finds a pin's version on the line, wherever it is not a part of a longer version.
func (line followerLine) versionSpans(p *Pin) []*pawlv1.Span {
	version := strings.TrimPrefix(p.version.span.GetValue(), "v")
	if version == "" {
		return nil
	}
	content := string(line.file.Content[line.start:line.end])
	var spans []*pawlv1.Span
	for _, match := range regexp.MustCompile(regexp.QuoteMeta(version)).FindAllStringIndex(content, -1) {
		before := content[:match[0]]
		after := content[match[1]:]
		if versionContinuesBefore.MatchString(before) || versionContinuesAfter.MatchString(after) {
			continue
		}
		offset := line.start + match[0]
		spans = append(spans, &pawlv1.Span{
			Offset:   int64(offset),
			Text:     version,
			Value:    version,
			Embedded: true,
			Location: line.file.At(offset),
		})
	}
	return spans
}

// mergeFollower gives the pin the releases and the followers of another pin whose line follows it.
func (p *Pin) mergeFollower(follower *Pin) {
	m := follower.Message
	p.Message.Followers = append(p.Message.Followers, m.GetFollowers()...)
	p.Message.Unquotable = true
	p.markUnsafe(m.GetUnsafe())
	if m.GetDigest() != nil || m.GetExternal() != "" {
		p.markUnsafe(problem.Where(m.GetLocation()) + " follows it, but has a digest or another updater's marker")
	}
	for _, r := range follower.releases {
		r.Message.Follows = true
		p.addRelease(r, follower.version)
	}
}
