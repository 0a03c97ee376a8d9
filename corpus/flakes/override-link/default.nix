import <host/secret>
