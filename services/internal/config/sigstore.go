package config

import "errors"

// Sigstore says where the trusted root for keyless signatures comes from. The default is Sigstore's public TUF
// repository.
type Sigstore struct {
	// TrustedRootFile is a trusted_root.json, which takes the place of any TUF repository.
	TrustedRootFile string `yaml:"trustedRootFile"`
	// TUFMirror is the TUF repository to read.
	TUFMirror WebAddress `yaml:"tufMirror"`
	// TUFRootFile is the root.json of a TUFMirror that is not a copy of the public repository.
	TUFRootFile string `yaml:"tufRootFile"`
}

func (s Sigstore) validate() error {
	switch {
	case s.TrustedRootFile != "" && s.TUFMirror != "":
		return errors.New("sigstore takes either trustedRootFile or tufMirror, not both")
	case s.TUFRootFile != "" && s.TUFMirror == "":
		return errors.New("tufRootFile needs a tufMirror")
	}
	return nil
}
