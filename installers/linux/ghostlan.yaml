# nfpm's recipe for the .deb and the .rpm. build.sh runs it in a staging folder.
name: ghostlan
arch: ${GOARCH}
version: ${PACKAGE_VERSION}
version_schema: none
section: net
license: MIT
maintainer: The Ghostlan authors <ghostlan@example.invalid>
description: |-
  Virtual LAN for playing games with friends anywhere
  Ghostlan puts this PC on a virtual LAN with everyone in the same room,
  without an account or port forwarding.
umask: 0o022
rpm:
  buildhost: ghostlan
scripts:
  postinstall: scripts/postinstall.sh
  preremove: scripts/preremove.sh
  postremove: scripts/postremove.sh
overrides:
  deb:
    depends: [systemd, passwd]
    recommends: [wl-clipboard, xclip]
  rpm:
    depends: [systemd, /usr/sbin/userdel]
    recommends: [wl-clipboard, xclip]
contents:
  - {src: ghostlan/ghostlan, dst: /usr/bin/ghostlan}
  - {src: system/ghostlan.service, dst: /usr/lib/systemd/system/}
  - {src: system/ghostlan-hosts*, dst: /usr/lib/systemd/system/}
  - {src: system/ghostlan-programs*, dst: /usr/lib/systemd/system/}
  - {src: system/ghostlan.conf, dst: /usr/lib/sysusers.d/}
  - {src: system/50-ghostlan.rules, dst: /usr/share/polkit-1/rules.d/}
  - {src: system/ghostlan.desktop, dst: /usr/share/applications/}
  - {src: system/ghostlan-tray.desktop, dst: /etc/xdg/autostart/}
  - {src: system/ghostlan.svg, dst: /usr/share/icons/hicolor/scalable/apps/}
  - {src: ghostlan/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: ghostlan/share/bash-completion/completions/*, dst: /usr/share/bash-completion/completions/}
  - {src: ghostlan/share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/}
  - {src: ghostlan/share/zsh/site-functions/*, dst: /usr/share/zsh/vendor-completions/, packager: deb}
  - {src: ghostlan/share/zsh/site-functions/*, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {src: ghostlan/LICENSE, dst: /usr/share/doc/ghostlan/copyright, packager: deb}
  - {dst: /usr/share/licenses/ghostlan, type: dir, packager: rpm}
  - {src: ghostlan/LICENSE, dst: /usr/share/licenses/ghostlan/LICENSE, type: license, packager: rpm}
