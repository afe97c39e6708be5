//! Functions on address ranges.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::arguments::{big_integer, integer, text};
use super::limits::bounded_list;
use super::{Failure, Outcome, Value, invalid};

fn parse_address(address: &str) -> Outcome<IpAddr> {
    match address.parse::<IpAddr>() {
        // Go treats an IPv4 address written as IPv6 in ways that differ by function.
        Ok(address) if address.to_canonical() != address => Err(Failure::Unsupported),
        Ok(address) => Ok(address),
        // Only some versions accept leading zeros.
        Err(_) if address.split(['.', ':']).any(|part| part.len() > 1 && part.starts_with('0')) => {
            Err(Failure::Unsupported)
        }
        Err(_) => Err(invalid("the address is malformed")),
    }
}

fn parse_range(range: &Value) -> Outcome<IpNet> {
    let malformed = || invalid("the range is not in CIDR notation");
    let range = text(range)?;
    let (address, length) = range.split_once('/').filter(|_| !range.contains('+')).ok_or_else(malformed)?;
    let range = IpNet::new(parse_address(address)?, length.parse().map_err(|_| malformed())?);
    Ok(range.map_err(|_| malformed())?.trunc())
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

/// The address this far into the range.
fn address_at(range: IpNet, offset: Option<u128>) -> Outcome<IpAddr> {
    let offset = offset.filter(|offset| *offset <= bits(range.hostmask()));
    let address = bits(range.network()) | offset.ok_or_else(|| invalid("the range is too small"))?;
    Ok(match range {
        IpNet::V4(_) => Ipv4Addr::from_bits(address as u32).into(),
        IpNet::V6(_) => Ipv6Addr::from_bits(address).into(),
    })
}

/// The prefix length and the size of a subnet whose prefix is longer by `added`.
fn subnet(range: IpNet, added: &Value) -> Outcome<(i64, u128)> {
    let added = u8::try_from(integer(added)?).map_err(|_| Failure::Unsupported)?;
    let length = i64::from(range.prefix_len()) + i64::from(added);
    let free = u32::try_from(i64::from(range.max_prefix_len()) - length);
    let size = 1u128.checked_shl(free.map_err(|_| invalid("the prefix would be longer than the address"))?);
    Ok((length, size.ok_or(Failure::Unsupported)?))
}

pub fn cidrhost(range: &Value, host: &Value) -> Outcome {
    let (range, host) = (parse_range(range)?, big_integer(host)?);
    let distance = host.unsigned_abs();
    let offset = if host < 0 { bits(range.hostmask()).checked_sub(distance - 1) } else { Some(distance) };
    Ok(address_at(range, offset)?.to_string().into())
}

pub fn cidrnetmask(range: &Value) -> Outcome {
    Ok(parse_range(range)?.netmask().to_string().into())
}

pub fn cidrsubnet(range: &Value, added: &Value, number: &Value) -> Outcome {
    let range = parse_range(range)?;
    let (length, size) = subnet(range, added)?;
    let number = u128::try_from(big_integer(number)?).map_err(|_| Failure::Unsupported)?;
    Ok(format!("{}/{length}", address_at(range, number.checked_mul(size))?).into())
}

pub fn cidrsubnets(range: &Value, additions: &[Value]) -> Outcome {
    let range = parse_range(range)?;
    let mut free = Some(0u128);
    bounded_list(additions.iter().map(|added| {
        if !(1..=32).contains(&integer(added)?) {
            return Err(invalid("each prefix must grow by 1 to 32 bits"));
        }
        let (length, size) = subnet(range, added)?;
        let start = free.and_then(|free| free.checked_next_multiple_of(size));
        free = start.and_then(|start| start.checked_add(size));
        Ok(format!("{}/{length}", address_at(range, start)?).into())
    }))
}

pub fn cidrcontains(range: &Value, inner: &Value) -> Outcome {
    let (range, written) = (parse_range(range)?, text(inner)?);
    let inner = if written.contains('/') { parse_range(inner)? } else { parse_address(&written)?.into() };
    if range.max_prefix_len() != inner.max_prefix_len() {
        return Err(invalid("one address is IPv4 and the other IPv6"));
    }
    Ok(range.contains(&inner).into())
}
