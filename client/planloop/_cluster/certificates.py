"""A cluster's own certificate authority, and the certificate that NATS shows."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from planloop_runtime.disk import write_private

_LIFE = timedelta(days=3650)
_AUTHORITY = x509.Name.from_rfc4514_string("CN=planloop authority")
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


def issue_certificates(folder: Path, hosts: Iterable[str]) -> None:
    """Writes server.pem and server-key.pem anew. The authority, ca.pem and ca-key.pem, stays: nodes trust it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (folder / "ca.pem").exists():
        key = ec.generate_private_key(ec.SECP256R1())
        draft = _draft(_AUTHORITY, key, key).add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        _write(folder, "ca", draft.add_extension(_SIGNS_CERTIFICATES, critical=True).sign(key, hashes.SHA256()), key)
    signer = serialization.load_pem_private_key((folder / "ca-key.pem").read_bytes(), None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    names = x509.SubjectAlternativeName(map(_name_of, dict.fromkeys([*hosts, "localhost", "127.0.0.1"])))
    # The servers of a NATS cluster are each other's clients.
    uses = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
    draft = _draft(x509.Name.from_rfc4514_string("CN=planloop NATS"), key, signer)
    draft = draft.add_extension(names, critical=False).add_extension(uses, critical=False)
    _write(folder, "server", draft.sign(signer, hashes.SHA256()), key)


def _draft(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    # Another machine's clock may be behind.
    start = datetime.now(UTC) - timedelta(days=2)
    draft = x509.CertificateBuilder(
        _AUTHORITY, subject, key.public_key(), x509.random_serial_number(), start, start + _LIFE
    )
    own_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    signers_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    return draft.add_extension(own_id, critical=False).add_extension(signers_id, critical=False)


def _name_of(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _write(folder: Path, name: str, certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> None:
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_private(folder / f"{name}-key.pem", private.decode())
    write_private(folder / f"{name}.pem", certificate.public_bytes(pem).decode())
