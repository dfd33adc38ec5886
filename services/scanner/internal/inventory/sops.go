package inventory

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
)

// sopsMetadata is what SOPS has recorded in a file that it encrypted.
//
// By default its MAC covers the values that it left plain too. After an edit of one, sops refuses to decrypt or edit the
// file. kustomize-controller does not check the MAC, so nobody would notice until then.
type sopsMetadata struct {
	macOnlyEncrypted bool
	// encryptedKeys matches the keys whose values are encrypted. It is nil if SOPS chooses those in another way.
	encryptedKeys *regexp.Regexp
}

// These match the metadata of a dotenv or an INI file.
var (
	flatMAC              = regexp.MustCompile(`(?m)^(sops_)?mac *= *ENC\[`)
	flatMACOnlyEncrypted = regexp.MustCompile(`(?m)^(sops_)?mac_only_encrypted *= *true\s*$`)
)

// sopsAt returns the metadata that governs a line, or nil if SOPS has not encrypted it.
func (s *stock) sopsAt(at *pawlv1.Location) *sopsMetadata {
	file := s.repository.Snapshot.Lookup(at.GetFile())
	if file == nil || !bytes.Contains(file.Content, []byte("sops")) {
		return nil
	}
	if flatMAC.Match(file.Content) {
		return &sopsMetadata{macOnlyEncrypted: flatMACOnlyEncrypted.Match(file.Content)}
	}
	parsed, fault := yamldoc.Parse(file.Content)
	if fault != nil {
		return nil
	}
	// SOPS writes its metadata into each document that it encrypts.
	var sops *yaml.Node
	for _, document := range parsed.Documents {
		if document.Line <= int(at.GetLine()) {
			sops = yamldoc.Get(document, "sops")
		}
	}
	if yamldoc.Text(sops, "mac") == "" {
		return nil
	}
	metadata := &sopsMetadata{}
	metadata.macOnlyEncrypted, _ = yamldoc.Bool(yamldoc.Text(sops, "mac_only_encrypted"))
	if pattern := yamldoc.Text(sops, "encrypted_regex"); pattern != "" {
		metadata.encryptedKeys, _ = regexp.Compile(pattern) // an invalid pattern leaves the keys unknown
	} else if suffix := yamldoc.Text(sops, "encrypted_suffix"); suffix != "" {
		metadata.encryptedKeys = regexp.MustCompile(regexp.QuoteMeta(suffix) + "$")
	}
	return metadata
}

// whyMACForbids says why a line cannot be edited, or is "".
func (s *stock) whyMACForbids(at *pawlv1.Location) string {
	if sops := s.sopsAt(at); sops == nil || sops.macOnlyEncrypted {
		return ""
	}
	return fmt.Sprintf("SOPS's MAC covers %s, so after an edit sops would refuse the file; "+
		"encrypt it again with mac_only_encrypted: true, or move the secret values to a Secret", problem.Where(at))
}

// blockPinsUnderMAC blocks each pin whose update would edit a value that SOPS's MAC covers.
func (s *stock) blockPinsUnderMAC(pins []*pin) {
	for _, p := range pins {
		for _, span := range append([]*pawlv1.Span{p.version.span, p.digest.span}, p.GetFollowers()...) {
			if span != nil {
				p.distrust(s.whyMACForbids(span.GetLocation()))
			}
		}
	}
}

// adoptedKeys are those that an adoption may add, or add a value under.
var adoptedKeys = []string{"metadata", "annotations", policy.ChartAnnotation, "version", "tag"}

// whySOPSForbids says why an adoption's edits cannot be made, or is "".
func (s *stock) whySOPSForbids(adoption *pawlv1.Adoption) string {
	for _, edit := range append([]*pawlv1.Edit{adoption.GetVersion()}, adoption.GetEdits()...) {
		at := edit.GetSpan().GetLocation()
		if reason := s.whyMACForbids(at); reason != "" {
			return reason
		}
		sops := s.sopsAt(at)
		addsKey := edit.GetVerbatim()
		if sops != nil && addsKey &&
			(sops.encryptedKeys == nil || slices.ContainsFunc(adoptedKeys, sops.encryptedKeys.MatchString)) {
			return fmt.Sprintf("SOPS may expect a new key at %s to be encrypted; make the edit with sops", problem.Where(at))
		}
	}
	return ""
}
