// Package signing signs commits with an SSH or an OpenPGP key, as git would, and
// needs neither ssh-keygen nor gpg.
package signing

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
)

var (
	errNeedsPassphrase = errors.New("the key has a passphrase; give it as commit.signing.passphrase")
	errWrongPassphrase = errors.New("the passphrase does not open the key")
)

// Key signs commits. It is loaded for each write, so that a rotated one is picked up.
type Key struct{ sign signer }

// signer returns an armoured, detached signature.
type signer func(payload []byte, now time.Time) ([]byte, error)

// Load returns the configured key, or nil if there is none.
func Load(settings config.Signing) (*Key, error) {
	if !settings.Key.IsSet() {
		return nil, nil
	}
	sign, err := read(settings)
	if err != nil {
		return nil, refusal(err)
	}
	return &Key{sign}, nil
}

// Check says why the configured key cannot sign, if there is one and it cannot.
func Check(settings config.Signing, now time.Time) error {
	key, err := Load(settings)
	if key != nil {
		_, err = key.Sign(nil, now)
	}
	return err
}

func read(settings config.Signing) (signer, error) {
	key, err := settings.Key.Read()
	if err != nil {
		return nil, err
	}
	passphrase, err := settings.Passphrase.Read()
	if err != nil {
		return nil, err
	}
	key = strings.TrimPrefix(key, "\ufeff")
	switch {
	case strings.Contains(key, "BEGIN PGP PRIVATE KEY BLOCK"):
		return openPGPSigner(key, passphrase)
	case strings.Contains(key, "PRIVATE KEY-----"):
		return sshSigner(key, passphrase)
	}
	return nil, errors.New("the key is neither a private SSH key nor the output of gpg --armor --export-secret-keys; a path is written as {file: PATH}")
}

// refusal is not tried again at once, as only a person can mend a key.
func refusal(cause error) error {
	return &git.RefusedError{Reason: fmt.Sprintf("commit.signing: %v", cause)}
}

// Sign takes the content of a commit object, and returns it with a signature as its last header.
func (k *Key) Sign(commit []byte, now time.Time) ([]byte, error) {
	signature, err := k.sign(commit, now)
	if err != nil {
		return nil, refusal(err)
	}
	name := "\ngpgsig "
	// Its first line names its tree, and so shows which hash the repository uses.
	if bytes.IndexByte(commit, '\n') == len("tree ")+2*sha256.Size {
		name = "\ngpgsig-sha256 "
	}
	headers, message, _ := bytes.Cut(commit, []byte("\n\n"))
	folded := bytes.ReplaceAll(bytes.TrimSpace(signature), []byte("\n"), []byte("\n "))
	return slices.Concat(headers, []byte(name), folded, []byte("\n\n"), message), nil
}
