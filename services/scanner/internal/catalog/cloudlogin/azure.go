package cloudlogin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/google/go-containerregistry/pkg/authn"
)

const (
	azureIdentityVariable = "AZURE_FEDERATED_TOKEN_FILE"
	// acrScope limits an Entra ID token to container registries, so that the owner of a registry
	// that receives the token cannot use it for any other Azure service.
	acrScope = "https://containerregistry.azure.net/.default"

	maxACRResponseBytes = 1 << 20
)

// logInToACR exchanges the service account's token for an Entra ID token, and that token for the registry's.
func (k *Keychain) logInToACR(ctx context.Context, host string) (login, error) {
	accessToken, err := k.entraToken(ctx)
	if err != nil {
		return login{}, err
	}
	form := url.Values{"grant_type": {"access_token"}, "service": {host}, "access_token": {accessToken}}
	endpoint := "https://" + host + "/oauth2/exchange"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return login{}, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := k.client.Do(request)
	if err != nil {
		return login{}, err
	}
	defer func() { _ = response.Body.Close() }()
	var body struct {
		RefreshToken string `json:"refresh_token"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxACRResponseBytes)).Decode(&body)
	if err != nil || body.RefreshToken == "" {
		return login{}, fmt.Errorf("%s answered %s, with no token", request.URL, response.Status)
	}
	return login{auth: authn.AuthConfig{IdentityToken: body.RefreshToken}}, nil
}

// entraToken returns an Entra ID token for the workload. It makes a new credential each time, because a credential
// caches both the token file and the token, and would delay the use of a rotated identity.
func (k *Keychain) entraToken(ctx context.Context) (string, error) {
	if err := checkAzureEnvironment(); err != nil {
		return "", err
	}
	credential, err := azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
		ClientOptions: azcore.ClientOptions{
			Transport: k.client,
			Retry:     policy.RetryOptions{MaxRetries: -1}, // the keychain decides when to try again
		},
		// Instance discovery would call Microsoft's public cloud even when AZURE_AUTHORITY_HOST names another host.
		DisableInstanceDiscovery: true,
	})
	if err != nil {
		return "", err
	}
	token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{acrScope}})
	if err != nil {
		return "", shortenEntraError(err)
	}
	return token.Token, nil
}

// checkAzureEnvironment checks the environment variables that Azure's SDK reads.
func checkAzureEnvironment() error {
	for _, name := range []string{azureIdentityVariable, "AZURE_CLIENT_ID", "AZURE_TENANT_ID"} {
		if os.Getenv(name) == "" {
			return errors.New(azureIdentityVariable + ", AZURE_CLIENT_ID and AZURE_TENANT_ID must be set; " +
				"on AKS, label the pod azure.workload.identity/use")
		}
	}
	// To detect the region, the SDK would call the node's metadata service with an HTTP client of its own.
	for _, name := range []string{"AZURE_REGIONAL_AUTHORITY_NAME", "MSAL_FORCE_REGION"} {
		if os.Getenv(name) == "TryAutoDetect" {
			return fmt.Errorf("%s=TryAutoDetect needs Azure's metadata service, which Pawl does not call; "+
				"name the region, or unset the variable", name)
		}
	}
	return nil
}

// shortenEntraError reduces the SDK's report of a refusal, which is too long to show, to Entra ID's own reason.
func shortenEntraError(err error) error {
	failure, ok := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if !ok || failure.RawResponse == nil {
		return err
	}
	var body struct {
		Description string `json:"error_description"`
	}
	payload, _ := runtime.Payload(failure.RawResponse) // an unreadable body fails to parse
	if json.Unmarshal(payload, &body) != nil || body.Description == "" {
		return err
	}
	return fmt.Errorf("the token service answered %s: %s", failure.RawResponse.Status, body.Description)
}
