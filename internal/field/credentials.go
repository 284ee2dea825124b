package field

import "encoding/base64"

// BasicCredentials returns an authorization value of the Basic scheme (RFC 7617).
func BasicCredentials(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}
