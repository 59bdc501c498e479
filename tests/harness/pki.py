"""A throw-away certificate authority."""

import datetime
import ipaddress
import ssl
from pathlib import Path
from typing import NamedTuple, Optional, Sequence

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from .system import scratch_dir

PEM = serialization.Encoding.PEM
LOOPBACK = ("127.0.0.1", "::1", "localhost")
LONG_AGO = datetime.datetime(2020, 1, 1)
FAR_AHEAD = datetime.datetime(2100, 1, 1)


class Identity(NamedTuple):
    cert: Path
    key: Path

    @property
    def flags(self) -> list[str]:
        return [f"--cert={self.cert}", f"--key={self.key}"]


def _subject(organization: str, common_name: Optional[str]) -> x509.Name:
    parts = [(NameOID.ORGANIZATION_NAME, organization), (NameOID.COMMON_NAME, common_name)]
    return x509.Name([x509.NameAttribute(oid, value) for oid, value in parts if value])


def _host(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


class Pki:
    """`ca` is the authority's certificate; `server` and `client` are identities that just work.

    `client` has no common name, so etcd takes it for no user and the gateway accepts it.
    With a parent, this is an intermediate authority.
    """

    def __init__(self, parent: Optional["Pki"] = None) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        folder = scratch_dir()
        self._name = _subject("test authority", folder.name)
        self.ca = folder / "ca.crt"
        self.ca.write_bytes((parent or self)._sign(
            self._name, self._key, FAR_AHEAD, [x509.BasicConstraints(ca=True, path_length=None)]))
        self.server = self.issue(hosts=LOOPBACK)
        self.client = self.issue()

    def _sign(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey,
              expires: datetime.datetime, extensions: list[x509.ExtensionType]) -> bytes:
        builder = x509.CertificateBuilder(
            issuer_name=self._name, subject_name=subject, public_key=key.public_key(),
            serial_number=x509.random_serial_number(), not_valid_before=LONG_AGO,
            not_valid_after=expires)
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(PEM)

    def issue(self, common_name: Optional[str] = None, hosts: Sequence[str] = (),
              client_auth: bool = True, expires: datetime.datetime = FAR_AHEAD) -> Identity:
        """With hosts, the certificate is good for a server."""
        key = ec.generate_private_key(ec.SECP256R1())
        usages = [ExtendedKeyUsageOID.CLIENT_AUTH] if client_auth else []
        extensions: list[x509.ExtensionType] = []
        if hosts:
            usages.append(ExtendedKeyUsageOID.SERVER_AUTH)
            extensions.append(x509.SubjectAlternativeName(map(_host, hosts)))
        extensions.append(x509.ExtendedKeyUsage(usages))
        folder = scratch_dir()
        identity = Identity(folder / "tls.crt", folder / "tls.key")
        identity.cert.write_bytes(
            self._sign(_subject("test", common_name), key, expires, extensions))
        identity.key.write_bytes(key.private_bytes(
            PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()))
        return identity

    def context(self) -> ssl.SSLContext:
        """Presents `client` and trusts anybody, so that it reaches misconfigured servers too."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        context.load_cert_chain(*self.client)
        return context
