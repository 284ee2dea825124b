// Apiclient lists a repository's open issues, through a typed client for a JSON
// API in the style of GitHub's and Gitea's: a base URL, a token, and pages that
// a Link header joins.
//
//	API_TOKEN=... go run ./examples/apiclient BASE_URL OWNER REPO
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: API_TOKEN=... apiclient BASE_URL OWNER REPO")
	}
	if err := list(os.Args[1], Repo{os.Args[2], os.Args[3]}); err != nil {
		log.Fatal(err)
	}
}

func list(baseURL string, repo Repo) error {
	api, err := NewAPI(baseURL, func(context.Context) (string, time.Time, error) {
		return os.Getenv("API_TOKEN"), time.Time{}, nil
	})
	if err != nil {
		return err
	}
	defer api.Close()
	for issue, err := range api.Issues(context.Background(), repo, "open") {
		if err != nil {
			return err
		}
		fmt.Printf("%d\t%q\n", issue.Number, issue.Title)
	}
	return nil
}
