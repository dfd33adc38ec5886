package policy

import (
	"maps"

	"github.com/pawl-dev/pawl/internal/repopath"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// This file has the policy of a fleet's members. Other people may own a member, so nothing that is written there can
// loosen the root's enforced settings, windows, freezes or waves.

// KeyMemberWindow is a window that is set in a member. It applies in addition to KeyWindow. Nobody writes this key.
const KeyMemberWindow Key = "member's window"

// AddMember gives the root's file the pawl.yaml of a member, and returns the problems of that file. The content is
// empty for a member that has no such file. An invalid file gives no settings.
func (f *File) AddMember(name string, content []byte) []*pawlv1.Problem {
	var syntax fileSyntax
	reader := fileReader{errs: strictyaml.Decode(content, &syntax), root: f, member: name}
	reader.refuseRootKeys(syntax)
	member, problems := reader.parse(fileSyntax{
		Version: syntax.Version,
		Windows: syntax.Windows,
		Freezes: syntax.Freezes,
		Rules:   syntax.Rules,
	})
	if f.members == nil {
		f.members = map[string]*File{}
	}
	f.members[name] = member
	return problems
}

// MemberFile returns the file of a member that has been added, or nil if that file is invalid.
func (f *File) MemberFile(name string) *File { return f.members[name] }

// At returns the location of one of the file's lines.
func (f *File) At(line int) *pawlv1.Location {
	return problem.At(repopath.Join(f.member, FileName), line)
}

func (r *fileReader) refuseRootKeys(syntax fileSyntax) {
	const advice = " belongs in the pawl.yaml of the fleet's root; " +
		"this repository is a member of that fleet, and may have only rules, windows and freezes"
	if len(syntax.Clusters) > 0 {
		r.fail(syntax.Clusters[0].Line, "clusters"+advice)
	}
	if len(syntax.Sources) > 0 {
		r.fail(syntax.Sources[0].Line, "sources"+advice)
	}
	if len(syntax.Waves) > 0 {
		r.fail(syntax.Waves[0].Line, "waves"+advice)
	}
	for _, rule := range syntax.Rules {
		if waves := rule.Value.Waves; waves.Line > 0 && !waves.Value {
			r.fail(waves.Line, "waves: false belongs in the pawl.yaml of the fleet's root; "+
				"a member of a fleet cannot let its updates skip the waves")
		}
	}
}

// inheritWindows lets a member use the names of the root's windows, unless it gives such a name to its own window.
func (f *File) inheritWindows(root *File) {
	for name, window := range root.windows {
		if _, isOwn := f.windows[name]; !isOwn {
			f.windows[name] = window
		}
	}
}

// Member returns the name of the member in which the setting is written, or "".
func (s Setting) Member() string { return repopath.Member(s.At.GetFile()) }

// Member returns the name of the member that holds the subject's pin, or "" for the root.
func (s Subject) Member() string {
	member := ""
	for _, file := range s.Files {
		if file != "" {
			member = repopath.Member(file)
		}
	}
	return member
}

// InMember returns the subject as the pawl.yaml of its member sees it, with only that member's files.
func (s Subject) InMember() Subject {
	own := s.Member()
	var files []string
	for _, file := range s.Files {
		if member, path := repopath.Split(file); member == own {
			files = append(files, path)
		}
	}
	s.Files = files
	return s
}

// memberSettings returns what the members say of a subject, by rule or by annotation. It also returns the annotations
// that are written in the root.
func (f *File) memberSettings(subject Subject, annotations Settings) (ofMembers, ofRoot Settings) {
	ofMembers = Settings{}
	ofRoot = Settings{}
	var enforced Settings
	if member := f.members[subject.Member()]; member != nil {
		ofMembers, enforced = member.applyRules(subject.InMember(), nil)
	}
	for key, setting := range annotations {
		if setting.Member() == "" {
			ofRoot[key] = setting
		} else {
			ofMembers[key] = setting
		}
	}
	maps.Copy(ofMembers, enforced)
	return ofMembers, ofRoot
}

// withoutLoosening changes the members' settings so that they cannot get round the root's, and returns them.
func withoutLoosening(ofMembers, enforced Settings) Settings {
	if window, isSet := ofMembers[KeyWindow]; isSet {
		ofMembers[KeyMemberWindow] = window
		delete(ofMembers, KeyWindow)
	}
	if ofMembers[KeyHold].Text == "" {
		delete(ofMembers, KeyHold)
	}
	if enforced[KeyDelivery].Text == DeliveryPullRequest && ofMembers[KeyAutoMerge].Text == "true" {
		delete(ofMembers, KeyAutoMerge)
	}
	if mode := enforced[KeyPreflight].Text; mode == "on" || mode == "strict" {
		delete(ofMembers, KeyAccept)
	}
	return ofMembers
}
