package inventory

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
)

// followsComment is lenient, so that a slip gets an answer.
var followsComment = regexp.MustCompile(`(?m)#[ \t]*pawl:[ \t]*(\w+)[ \t]*([^\r\n#]*)`)

// followingLine is a line that ends in "# pawl: follows RELEASE".
type followingLine struct {
	file *origin.File
	// start and end bound the text before the comment.
	start, end int
	release    string
}

// joinFollowers gives pins the lines that move with them. Where such a line is itself a
// pin, its releases join the one that it follows.
func (s *stock) joinFollowers(pins []*pin) []*pin {
	for _, line := range s.followingLines() {
		leaders := s.leadersOf(line, pins)
		if len(leaders) == 0 {
			continue
		}
		for _, leader := range leaders {
			leader.Followers = append(leader.Followers, line.spansOf(leader)...)
		}
		pins = slices.DeleteFunc(pins, func(p *pin) bool {
			if !line.holds(p) {
				return false
			}
			leaders[0].absorb(p)
			return true
		})
	}
	return pins
}

func (s *stock) followingLines() []followingLine {
	var lines []followingLine
	snapshot := s.repository.Snapshot
	for _, entry := range snapshot.Entries {
		if entry.Kind != git.Regular || !entry.IsText() || !bytes.Contains(snapshot.File(entry).Content, []byte("pawl:")) {
			continue
		}
		file := snapshot.File(entry)
		for _, found := range followsComment.FindAllSubmatchIndex(file.Content, -1) {
			line := followingLine{file: file, start: bytes.LastIndexAny(file.Content[:found[0]], "\r\n") + 1, end: found[0]}
			verb := string(file.Content[found[2]:found[3]])
			before := strings.TrimSpace(string(file.Content[line.start:line.end]))
			line.release = strings.TrimSpace(string(file.Content[found[4]:found[5]]))
			switch {
			case !strings.EqualFold(verb, "follows") && text.Closest(verb, []string{"follows"}) == "", strings.HasPrefix(before, "#"):
			case verb != "follows" || line.release == "" || strings.ContainsAny(line.release, " \t") || before == "":
				s.reportOfPolicy(problem.Error(file.At(line.end), `expected "# pawl: follows RELEASE", at the end of the line that has the version`))
			default:
				lines = append(lines, line)
			}
		}
	}
	return lines
}

func (line followingLine) holds(p *pin) bool {
	offset := int(p.version.span.GetOffset())
	return p.version.site != nil && p.version.site.File() == line.file && line.start <= offset && offset < line.end
}

// leadersOf prefers the clusters that read the line's file. Several pins that share the line move together.
func (s *stock) leadersOf(line followingLine, pins []*pin) []*pin {
	readers := map[string]bool{}
	for _, u := range s.builtUnits() {
		readers[u.Cluster.Name] = readers[u.Cluster.Name] || slices.Contains(u.Built.Read, line.file)
	}
	feeding := func(fits func(*pawlv1.Release) bool) []*pin {
		return slices.DeleteFunc(slices.Clone(pins), func(p *pin) bool {
			return !slices.ContainsFunc(p.trails, func(t *trail) bool { return isNamed(t.release, line.release) && fits(t.release) })
		})
	}
	named := feeding(func(r *pawlv1.Release) bool { return readers[r.GetCluster()] })
	at := line.file.At(line.end)
	if len(named) == 0 {
		named = feeding(func(*pawlv1.Release) bool { return true })
	}
	if len(named) == 0 {
		names := lists.Set(lists.Map(s.trails, func(t *trail) string { return t.release.GetName() }))
		s.reportOfPolicy(problem.Error(at, fmt.Sprintf("this line follows %s, and there is no such release%s", line.release, text.Hint(line.release, names))))
		return nil
	}
	named = slices.DeleteFunc(named, func(p *pin) bool { return line.holds(p) || p.version.span == nil })
	leaders := slices.DeleteFunc(slices.Clone(named), func(p *pin) bool { return len(line.spansOf(p)) == 0 })
	if len(leaders) == 0 && len(named) > 0 {
		s.reportOfPolicy(problem.Error(at, fmt.Sprintf("this line follows %s, but does not hold its version, %s", line.release, named[0].version.text)))
		for _, p := range named {
			p.distrust(problem.Where(at) + " follows it, but does not hold its version")
		}
	}
	return leaders
}

func isNamed(release *pawlv1.Release, name string) bool {
	return name == release.GetName() || name == release.GetNamespace()+"/"+release.GetName()
}

var (
	numberBefore = regexp.MustCompile(`\d\.?$`)
	numberAfter  = regexp.MustCompile(`^\.?\d|^-(rc|alpha|beta)`)
)

// spansOf finds a pin's version wherever it is not a part of a longer one.
func (line followingLine) spansOf(p *pin) []*pawlv1.Span {
	version := strings.TrimPrefix(p.version.span.GetValue(), "v")
	content := string(line.file.Content[line.start:line.end])
	var spans []*pawlv1.Span
	for _, found := range regexp.MustCompile(regexp.QuoteMeta(version)).FindAllStringIndex(content, -1) {
		if version != "" && !numberBefore.MatchString(content[:found[0]]) && !numberAfter.MatchString(content[found[1]:]) {
			offset := line.start + found[0]
			spans = append(spans, &pawlv1.Span{Offset: int64(offset), Text: version, Value: version, Embedded: true, Location: line.file.At(offset)})
		}
	}
	return spans
}

func (p *pin) absorb(follower *pin) {
	p.Followers = append(p.Followers, follower.GetFollowers()...)
	p.Unquotable = true
	p.distrust(follower.GetUnsafe())
	if follower.GetDigest() != nil || follower.GetExternal() != "" {
		p.distrust(problem.Where(follower.GetLocation()) + " follows it, but has a digest or another updater's marker")
	}
	for _, t := range follower.trails {
		t.release.Follows = true
		p.add(t, follower.version)
	}
}
