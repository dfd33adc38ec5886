package cloudlogin

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/smithy-go/logging"
	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/pawl-dev/pawl/services/internal/config"
)

// logInToECR loads the AWS SDK's credential chain each time, so that the SDK reads rotated files again.
func (k *Keychain) logInToECR(ctx context.Context, host string) (login, error) {
	// The SDK's HTTP client, unlike Pawl's, may reach the link-local agent of EKS Pod Identity.
	sdkClient := awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
		transport.Proxy = k.proxy
	})
	settings, err := awsconfig.LoadDefaultConfig(ctx,
		awsconfig.WithRegion(config.RegionOfECR(host)),
		awsconfig.WithHTTPClient(sdkClient),
		awsconfig.WithLogger(logging.Nop{}),
	)
	if err != nil {
		return login{}, err
	}
	client := ecr.NewFromConfig(settings, func(options *ecr.Options) {
		// Use the same kind of API endpoint as the registry's host. Dual-stack hosts have ".dkr-ecr".
		if strings.Contains(host, "ecr-fips.") {
			options.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
		}
		if !strings.Contains(host, ".dkr.") {
			options.EndpointOptions.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
		}
	})
	response, err := client.GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{})
	if err != nil {
		return login{}, err
	}
	for _, data := range response.AuthorizationData {
		decoded, err := base64.StdEncoding.DecodeString(aws.ToString(data.AuthorizationToken))
		if err != nil {
			continue
		}
		if username, password, isPair := strings.Cut(string(decoded), ":"); isPair {
			return login{auth: authn.AuthConfig{Username: username, Password: password}}, nil
		}
	}
	return login{}, errors.New("ECR gave no token")
}
