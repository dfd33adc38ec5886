package pin

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/yamldoc"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// sopsMetadata is what SOPS has recorded in a file that it encrypted.
//
// By default, SOPS's MAC also covers the values that it left in clear text. After such a value is edited, sops refuses
// to decrypt or edit the file. kustomize-controller does not check the MAC, so nobody would notice until then.
type sopsMetadata struct {
	macOnlyEncrypted bool
	// encryptedKeys matches the keys whose values are encrypted. It is nil if SOPS chooses the keys in another way.
	encryptedKeys *regexp.Regexp
}

// These match the metadata of a dotenv or an INI file.
var (
	flatMAC              = regexp.MustCompile(`(?m)^(sops_)?mac *= *ENC\[`)
	flatMACOnlyEncrypted = regexp.MustCompile(`(?m)^(sops_)?mac_only_encrypted *= *true\s*$`)
)

// CheckSOPS marks as unsafe each pin whose update would edit a value that SOPS's MAC covers.
func (f Finder) CheckSOPS(pins []*Pin) {
	snapshot := f.Fleet.Repository().Snapshot
	var files cache.Memo[string, sopsFile]
	for _, p := range pins {
		for _, span := range p.spans() {
			at := span.GetLocation()
			file := files.Get(at.GetFile(), func() sopsFile { return readSOPS(snapshot, at.GetFile()) })
			p.markUnsafe(whyMACForbids(file.metadataAt(at), at))
		}
	}
}

// sopsFile has the documents of a file in order. It is empty if SOPS has certainly not encrypted the file.
type sopsFile []sopsDocument

type sopsDocument struct {
	firstLine int
	// metadata is nil if SOPS has not encrypted the document.
	metadata *sopsMetadata
}

func readSOPS(snapshot *origin.Snapshot, path string) sopsFile {
	file := snapshot.LookupAgain(path)
	if file == nil || !bytes.Contains(file.Content, []byte("sops")) || !mayHaveMACKey(file.Content) {
		return nil
	}
	if flatMAC.Match(file.Content) {
		return sopsFile{{metadata: &sopsMetadata{macOnlyEncrypted: flatMACOnlyEncrypted.Match(file.Content)}}}
	}
	parsed, err := yamldoc.Parse(file.Content)
	if err != nil {
		return nil
	}
	// SOPS writes its metadata into each document that it encrypts.
	return lists.Map(parsed.Documents, func(document *yaml.Node) sopsDocument {
		return sopsDocument{firstLine: document.Line, metadata: parseSOPS(yamldoc.Get(document, "sops"))}
	})
}

// mayHaveMACKey reports whether a text has "mac" other than inside a longer word. A regular expression would take
// nearly as long as parsing the file.
func mayHaveMACKey(content []byte) bool {
	pieces := bytes.Split(content, []byte("mac"))
	for i, after := range pieces[1:] {
		previous, _ := utf8.DecodeLastRune(pieces[i])
		next, _ := utf8.DecodeRune(after)
		if !unicode.IsLetter(previous) && !unicode.IsLetter(next) {
			return true
		}
	}
	return false
}

// metadataAt returns the metadata that governs a line, or nil if SOPS has not encrypted the line's document.
func (f sopsFile) metadataAt(at *pawlv1.Location) *sopsMetadata {
	for _, document := range slices.Backward(f) {
		if document.firstLine <= int(at.GetLine()) {
			return document.metadata
		}
	}
	return nil
}

// sopsAt is metadataAt for a file that has not been read yet.
func sopsAt(snapshot *origin.Snapshot, at *pawlv1.Location) *sopsMetadata {
	return readSOPS(snapshot, at.GetFile()).metadataAt(at)
}

// parseSOPS reads the value of a document's key "sops". It returns nil if SOPS has not written that value.
func parseSOPS(sops *yaml.Node) *sopsMetadata {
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

// whyMACForbids says why SOPS's MAC keeps a line from being edited, or returns "".
func whyMACForbids(sops *sopsMetadata, at *pawlv1.Location) string {
	if sops == nil || sops.macOnlyEncrypted {
		return ""
	}
	return fmt.Sprintf("SOPS's MAC covers %s, so after an edit sops would refuse the file; "+
		"encrypt it again with mac_only_encrypted: true, or move the secret values to a Secret", problem.Where(at))
}

// adoptedKeys are the keys that an adoption may add, or add a value under.
var adoptedKeys = []string{"metadata", "annotations", policy.ChartAnnotation, "version", "tag"}

func (m *sopsMetadata) mayEncryptAdoptedKeys() bool {
	return m.encryptedKeys == nil || slices.ContainsFunc(adoptedKeys, m.encryptedKeys.MatchString)
}

// whySOPSForbids says why SOPS keeps an adoption's edits from being made, or returns "".
func whySOPSForbids(snapshot *origin.Snapshot, adoption *pawlv1.Adoption) string {
	for _, edit := range append([]*pawlv1.Edit{adoption.GetVersion()}, adoption.GetEdits()...) {
		at := edit.GetSpan().GetLocation()
		sops := sopsAt(snapshot, at)
		if reason := whyMACForbids(sops, at); reason != "" {
			return reason
		}
		addsKey := edit.GetVerbatim()
		if addsKey && sops != nil && sops.mayEncryptAdoptedKeys() {
			return "SOPS may expect a new key at " + problem.Where(at) + " to be encrypted; make the edit with sops"
		}
	}
	return ""
}

// IsUnderSOPS reports whether SOPS has encrypted the document that has a line.
func IsUnderSOPS(snapshot *origin.Snapshot, at *pawlv1.Location) bool {
	return sopsAt(snapshot, at) != nil
}

// WhySOPSForbidsKeys says why SOPS keeps some keys from being added, moved or deleted at a line, or returns "". SOPS
// ties each encrypted value to its path, so such a value cannot be moved as it is.
func WhySOPSForbidsKeys(snapshot *origin.Snapshot, at *pawlv1.Location, keys []string) string {
	sops := sopsAt(snapshot, at)
	switch {
	case sops == nil:
		return ""
	case !sops.macOnlyEncrypted:
		return "SOPS's MAC covers " + problem.Where(at) + ", so make the edit with sops"
	case sops.encryptedKeys == nil || slices.ContainsFunc(keys, sops.encryptedKeys.MatchString):
		return "SOPS may encrypt the values at " + problem.Where(at) + ", so make the edit with sops"
	default:
		return ""
	}
}
