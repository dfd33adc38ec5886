package signing

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

func newSSHSigner(keyPEM, passphrase string) (signer, error) {
	key, err := ssh.ParsePrivateKey([]byte(keyPEM))
	if _, isEncrypted := errors.AsType[*ssh.PassphraseMissingError](err); isEncrypted {
		if passphrase == "" {
			return nil, errNeedsPassphrase
		}
		key, err = ssh.ParsePrivateKeyWithPassphrase([]byte(keyPEM), []byte(passphrase))
	}
	switch {
	case errors.Is(err, x509.IncorrectPasswordError):
		return nil, errWrongPassphrase
	case err != nil:
		return nil, fmt.Errorf("reading the SSH key: %w", err)
	}
	return func(payload []byte, _ time.Time) ([]byte, error) {
		signature, err := sshsig.Sign(bytes.NewReader(payload), key, sshsig.HashSHA512, "git")
		if err != nil {
			return nil, err
		}
		return sshsig.Armor(signature), nil
	}, nil
}
