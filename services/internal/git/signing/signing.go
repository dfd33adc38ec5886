// Package signing signs commits with an SSH or an OpenPGP key, in the same format as git.
// It needs neither ssh-keygen nor gpg.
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

// Key signs commits. Load it again for each write, to pick up a rotated key.
type Key struct{ sign signer }

// signer returns an armoured, detached signature.
type signer func(payload []byte, now time.Time) ([]byte, error)

// Load returns the configured key, or nil if there is none.
func Load(settings config.Signing) (*Key, error) {
	if !settings.Key.IsSet() {
		return nil, nil
	}
	sign, err := readSigner(settings)
	if err != nil {
		return nil, refusedError(err)
	}
	return &Key{sign: sign}, nil
}

// Check returns the reason why the configured key cannot sign. It returns nil if the key can, or if there is no key.
func Check(settings config.Signing, now time.Time) error {
	key, err := Load(settings)
	if err != nil || key == nil {
		return err
	}
	_, err = key.Sign(nil, now)
	return err
}

func readSigner(settings config.Signing) (signer, error) {
	key, err := settings.Key.Read()
	if err != nil {
		return nil, err
	}
	passphrase, err := settings.Passphrase.Read()
	if err != nil {
		return nil, err
	}
	key = strings.TrimPrefix(key, "\ufeff") // editors on Windows add a byte order mark
	switch {
	case strings.Contains(key, "BEGIN PGP PRIVATE KEY BLOCK"):
		return newOpenPGPSigner(key, passphrase)
	case strings.Contains(key, "PRIVATE KEY-----"):
		return newSSHSigner(key, passphrase)
	}
	return nil, errors.New("the key is neither a private SSH key nor the output of " +
		"gpg --armor --export-secret-keys; a path is written as {file: PATH}")
}

// refusedError marks a failure as one that retrying will not fix, because only a person can repair a key.
func refusedError(cause error) error {
	return &git.RefusedError{Reason: fmt.Sprintf("commit.signing: %v", cause)}
}

// Sign takes the content of a commit object, and returns it with a signature as its last header.
func (k *Key) Sign(commit []byte, now time.Time) ([]byte, error) {
	signature, err := k.sign(commit, now)
	if err != nil {
		return nil, refusedError(err)
	}
	header := "\ngpgsig "
	// A commit's first line is "tree HASH", so its length shows whether the repository uses SHA-256.
	if bytes.IndexByte(commit, '\n') == len("tree ")+2*sha256.Size {
		header = "\ngpgsig-sha256 "
	}
	headers, message, _ := bytes.Cut(commit, []byte("\n\n"))
	// A header continues on each line that starts with a space.
	folded := bytes.ReplaceAll(bytes.TrimSpace(signature), []byte("\n"), []byte("\n "))
	return slices.Concat(headers, []byte(header), folded, []byte("\n\n"), message), nil
}
