# The commands are built and stripped already, perhaps for another processor.
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.xzdio

Name: ralph
Version: %{number}
Release: 1
Summary: %{one_line}
License: MIT
AutoReqProv: no
Requires: glibc >= %{glibc}
Recommends: bubblewrap

%description
%{about}

%install
cp -R "%{tree}/usr" "%{buildroot}/"

%files
/usr/bin/*
/usr/share/ralph
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/zsh/site-functions/*
%doc /usr/share/doc/ralph
%doc /usr/share/man/man1/*
