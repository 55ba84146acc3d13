<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS on the loopback interface alone, with no multicast and no shared memory. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>loopback</transport_id>
      <type>UDPv4</type>
      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
      <!-- So many processes can share a ROS domain. -->
      <maxInitialPeersRange>64</maxInitialPeersRange>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="loopback" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports><transport_id>loopback</transport_id></userTransports>
      <builtin>
        <!-- On a busy machine the default five can all go unheard, and the next comes 3 s later. -->
        <discovery_config>
          <initialAnnouncements><count>30</count></initialAnnouncements>
        </discovery_config>
        <metatrafficUnicastLocatorList><locator/></metatrafficUnicastLocatorList>
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </initialPeersList>
      </builtin>
    </rtps>
  </participant>
</profiles>
