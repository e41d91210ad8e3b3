# For a tag such as v0.1.0, this publishes the image ghcr.io/OWNER/REPOSITORY:0.1.0 (amd64 only)
# and the chart oci://ghcr.io/OWNER/charts/gpuwarden.
# This workflow has never run on GitHub. It has only been checked with actionlint.
name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: test
    # It comes with docker, helm, jq and yq.
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
      packages: write
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Check the tag, and choose the names
        # The chart takes its version and the image's tag from package.json. A registry's names are in lower case.
        run: |
          version=$(jq --raw-output .version package.json)
          if [[ "$GITHUB_REF_NAME" != "v$version" ]]; then
            echo "package.json has the version $version, so the tag must be v$version" >&2
            exit 1
          fi
          {
            echo "VERSION=$version"
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >> "$GITHUB_ENV"

      - name: Build the image
        run: |
          docker build --tag "$IMAGE:$VERSION" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .

      - name: Package the chart, with that image as its default
        run: |
          yq --inplace '.image.repository = strenv(IMAGE) | (.image.repository | key) head_comment = ""' \
            charts/gpuwarden/values.yaml
          helm package charts/gpuwarden

      - name: Publish both
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker push "$IMAGE:$VERSION"
          helm push "gpuwarden-$VERSION.tgz" "$CHARTS"
